"""The Python function of each command. The command line and the workbench call these."""
