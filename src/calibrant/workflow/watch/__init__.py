"""The ``watch`` command: polling a directory, and appending each result exactly once."""
