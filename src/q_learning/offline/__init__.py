"""Learning from logs of past decisions, and judging the result on the same logs."""
