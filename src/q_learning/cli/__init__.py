"""The ``qlearn`` command: thin commands over the library."""
