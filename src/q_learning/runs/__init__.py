"""The front doors, and what they return: runs that can be saved, loaded and resumed."""
