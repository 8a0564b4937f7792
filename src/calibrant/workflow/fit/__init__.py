"""The ``fit`` command: preparing a study, its dry run, and comparison with a previous run."""
