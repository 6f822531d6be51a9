"""How right a table or a policy is."""
