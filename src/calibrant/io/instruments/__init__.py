"""One module per instrument format, each with ``read(raw, options) -> list[SpectrumBlock]``."""
