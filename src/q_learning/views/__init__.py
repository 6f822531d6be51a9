"""Results as people see them: terminal text, figures and the HTML report."""
