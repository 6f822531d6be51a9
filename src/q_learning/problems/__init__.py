"""What is solved: the sparse model, grid worlds, readers, spaces and simulators."""
