"""Learning a table: targets, exploration, schedules and the one training loop."""
