"""Report sections for regression targets."""
