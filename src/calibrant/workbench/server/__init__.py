"""The HTTP server of the workbench: startup, authentication and routes."""
