"""Background jobs: their commands, processes and event logs."""
