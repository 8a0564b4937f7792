"""Everything that differs between regression, classification and one-class targets."""
