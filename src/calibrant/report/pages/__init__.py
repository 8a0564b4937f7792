"""One module for each HTML report that a command writes."""
