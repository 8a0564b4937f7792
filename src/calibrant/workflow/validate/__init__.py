"""The ``validate`` command, and its loop over one target."""
