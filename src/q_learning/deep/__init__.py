"""Deep Q-learning: networks, losses, replay and the one agent. It needs the ``deep`` extra."""
