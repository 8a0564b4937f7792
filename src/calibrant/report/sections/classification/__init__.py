"""Report sections for classification and one-class targets."""
