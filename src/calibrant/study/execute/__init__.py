"""Execution of a study's tasks, locally or on a cluster, with checkpoints."""
