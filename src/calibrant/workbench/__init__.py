"""The browser workbench: a local server, its background jobs and its static files."""
