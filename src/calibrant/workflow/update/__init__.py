"""The ``update`` command: merging new data, weighted refits, and comparison with the parent."""
