"""The header keys of instrument text exports, and defaults for what some vendors omit."""

from dataclasses import dataclass

# For each setting, the first of its keys that a header contains is used.
HEADER_KEYS = {
    "unit": ("xunits", "x units", "x unit", "axisunit[1]", "xdatakind", "xdataunit", "xaxis mode"),
    "quantity": ("yunits", "y units", "y unit", "ydatakind", "technique"),
    "model": ("instrument", "model name", "model", "spectrometer/data system", "device"),
    "serial": (
        *("serial number", "serial no", "devicesn", "spectrometers", "spectrometer", "c code"),
        *("data measured with spectrometer name", "data measured with spectrometer [name]"),
        "the instrument number was",
    ),
    "title": ("title", "sample name", "sample id", "sample", "name", "label"),
}
# Each key maps to its date field order, if the key identifies the vendor.
TIME_KEYS = {
    "host date-time": "dmy",
    "data date-time": "ymd",
    "spectrum saved": "mdy",
    **dict.fromkeys(("acquired", "timestamp", "time_stamp", "datetime", "date", "time")),
}


@dataclass(frozen=True)
class VendorDefaults:
    """Defaults for the exports whose header contains ``signature``.

    ``headings`` names columns that have none, and ``abbreviations`` expands short headings.
    """

    signature: str = ""
    unit: str | None = None
    date_order: str | None = None
    headings: tuple[str, ...] = ()
    abbreviations: tuple[tuple[str, str], ...] = ()


_FIELD_SPECTROMETER_HEADINGS = ("Wavelength", "Reference", "Target", "Reflectance")
_OCEAN_ABBREVIATIONS = (
    ("W", "Wavelength"),
    ("D", "Dark"),
    ("R", "Reference"),
    ("S", "Sample"),
    ("P", "Processed"),
)
_VENDORS = (
    VendorDefaults("Spectra Vista SIG", "nm", headings=_FIELD_SPECTROMETER_HEADINGS),
    VendorDefaults("GER SIGNATURE FILE", "nm", headings=_FIELD_SPECTROMETER_HEADINGS),
    VendorDefaults("\nJaz ", "nm", abbreviations=_OCEAN_ABBREVIATIONS),
    VendorDefaults("Begin Processed Spectral Data", abbreviations=_OCEAN_ABBREVIATIONS),
    VendorDefaults("\nColumns [", "nm", "mdy"),  # Spectral Evolution
    VendorDefaults("New ASD spectrum file", "nm"),
    VendorDefaults("\nDATA TYPE", date_order="ymd"),  # JASCO
)


def detect_vendor(header: str) -> VendorDefaults:
    return next((vendor for vendor in _VENDORS if vendor.signature in header), VendorDefaults())
