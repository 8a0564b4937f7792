"""Size limits of the readers. Each is well above what a laboratory produces."""

from calibrant.data import CalibrantError

MAX_POINTS = 1_000_000  # in one spectrum
MAX_VALUES = 500_000_000  # held in memory at once; streaming has no such limit
MAX_FILE_BYTES = 500_000_000  # of an instrument file, before and after unpacking
MAX_WORKBOOK_BYTES = 1_000_000_000  # unpacked
MAX_SHEET_CELLS = 25_000_000  # in the rectangle from A1 to the last filled cell
MAX_LINE_CHARACTERS = 32_000_000
MAX_FILES = 200_000


def check_limit(count: float, limit: int, counted_items: str, hint: str) -> None:
    """Raise if ``count`` exceeds ``limit``. ``counted_items`` is a plural noun, such as "bytes"."""
    if count > limit:
        raise CalibrantError(
            t"it has more {counted_items} than the limit of {limit:,}. {hint}",
            code="limit_exceeded",
        )
