"""Report sections. Those that are specific to a target type are in its subpackage."""
