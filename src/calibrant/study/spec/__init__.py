"""The specification of a study: its file, and the methods that the file names."""
