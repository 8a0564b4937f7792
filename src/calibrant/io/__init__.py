"""Readers for spectra and reference tables, and writers for CSV tables."""

from calibrant.io.reader import (
    DataSource,
    ReferenceSource,
    as_dataset,
    read,
    read_chunks,
    read_table,
)
from calibrant.io.tidy import tidy_table
from calibrant.io.write import write_csv

__all__ = [
    "DataSource",
    "ReferenceSource",
    "as_dataset",
    "read",
    "read_chunks",
    "read_table",
    "tidy_table",
    "write_csv",
]
