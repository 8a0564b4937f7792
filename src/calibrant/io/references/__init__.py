"""Joining of reference tables to spectra, by sample ID or by row."""
