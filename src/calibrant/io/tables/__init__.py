"""Readers for delimited text and workbooks: tables of spectra, and tables of reference values."""
