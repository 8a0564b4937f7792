"""Patterns that recognize units, quantities, axes and ID columns in headings."""

import re
from functools import lru_cache

from calibrant.data.name_matching import normalize_name

UNIT_PATTERNS = {
    "cm-1": r"cm ?\^?[({]? ?[-−–._] ?1[)}]?|1? ?/ ?cm|per cm",
    "nm": r"nm|nanomet(?:er|re)s?",
    "um": r"[uμ]m|micromet(?:er|re)s?|microns?",
}
_QUANTITY_PATTERNS = {
    "kubelka-munk": r".*kubelka.*|k-?m|f\(r\)",
    "absorbance": r".*(?:absorban|absorption|extinktion|log ?\(?1 ?/ ?[rt]).*|a|abs\.?(?: \(.*\))?",
    "transmittance": r".*transmi[st].*|% ?tr?|t ?%|t|t \(%\)",
    "reflectance": r".*refle(?:ct|x|kt).*|% ?r|r ?%|r|r \(%\)",
    "intensity": r".*(?:intensit|counts|single[- ]?beam).*|energy|egy|int\.?|cps",
}
_QUANTITY = re.compile("|".join(f"({terms})" for terms in _QUANTITY_PATTERNS.values()))
# In order of priority: a table with both "Sample" and "Name" is identified by "Sample".
_ID_NAMES = [
    *("sample", "sampleid", "samplename", "sampleno", "samplenumber", "samplecode", "samples"),
    *("id", "ids", "name", "names", "filename", "file", "specimen", "spectrum", "code"),
    *("probe", "échantillon", "muestra", "amostra", "campione"),
]
_AXIS_TERM = re.compile(
    r"wave ?[ln]|wellen|lambda|λ|raman.?shift|longueur|^w[ln]$|^.?wave\b|^wvl\b|^x$|^x.?axis"
)
_AXIS_HEADING = re.compile(
    r"[\W_]*(?:(?:wave ?[ln]\w*|wellen\w+|lambda|λ|(?:raman.?)?shifts?|longueur.d.onde)(?![a-z]).*"
    r"|(?:wave|wvl|wl|wn|x|x.?axis)(?:[\W_].*)?)"
)
_AXIS_SETTING = re.compile(r"range|start|end\b|step|min|max|accura|interval|coef|calib|resol|[:=]$")
_CHANNEL = re.compile(r"[\W_]*(?:pixel|pix|channel|chan|point|band|index)s?(?:[\W_].*)?")
_COORDINATE = re.compile(r"[\W_]*(?:|[xyz]|(?:time|elapsed|distance)s?)(?: ?[(\[].*)?")
# The heading words of each signal of a scan. The first matching role is used.
SIGNAL_ROLE_PATTERNS = {
    "ratio": "tgt ref|ratio",
    "logarithm": "log",
    "corrected": "subtracted|corrected|subtr|net",
    "dark": "dark|background|bkg|bg|dunkel",
    "reference": "ref|reference|white|wr|referenz",
    "spread": "sd|std|stdev|noise|snr|error|uncertainty|photon",
    "raw": "raw|scope|sample|target|tgt",
    "processed": "processed|result|value|mean|average",
    "radiance": "radiance|irradiance",
    "intensity": "intensity|counts|signal",
}
SIGNAL_STOP_WORDS = (
    "spectrum|spectra|data|unitless|norm|dn|rad|irrad|au|adc|for|"
    "current|count|detector|absolute|relative|begin"
)
_SUMMARY = re.compile(r"(grand )?totals?|sum|summe|mean|average|avg|median|min|max|sd|std?\.? ?dev")


@lru_cache(maxsize=4096)
def parse_unit(text: str) -> str | None:
    """Return the axis unit in a heading such as ``Wavelength (nm)``, or None."""
    text = normalize_name(text)
    for unit, pattern in UNIT_PATTERNS.items():
        if re.search(rf"(?<![a-z])(?:{pattern})(?![a-z])", text):
            return unit
    return "cm-1" if re.search(r"wave ?number|wellenzahl|raman.?shift", text) else None


@lru_cache(maxsize=4096)
def parse_quantity(text: str) -> str | None:
    """Return the quantity that a heading such as ``%T`` names, or None."""
    text = normalize_name(text[:200])
    match = _QUANTITY.fullmatch(text)
    return list(_QUANTITY_PATTERNS)[match.lastindex - 1] if match and match.lastindex else None


def get_id_column_priority(heading: str) -> int | None:
    """Return the priority of ``heading`` as an ID column (0 is highest), or None if it is no ID."""
    word = re.sub(r"[\W_]", "", normalize_name(heading))
    return _ID_NAMES.index(word) if word in _ID_NAMES else None


def has_id_term(heading: str) -> bool:
    """Return whether ``heading`` contains a word for a sample ID, as ``Lab ID`` does."""
    terms = re.findall(r"[^\W_]+", normalize_name(heading))
    return get_id_column_priority(heading) is not None or bool(
        {"id", "name", "file", "filename"} & set(terms)
    )


@lru_cache(maxsize=4096)
def has_axis_term(heading: str) -> bool:
    """Return whether ``heading`` contains an axis name or unit. ``Abs 260 nm`` gives False."""
    text = normalize_name(heading)
    has_number = re.search(r"\d\d", text)
    return not has_number and (bool(_AXIS_TERM.search(text)) or parse_unit(text) is not None)


@lru_cache(maxsize=4096)
def is_axis_heading(heading: str) -> bool:
    """Return whether ``heading`` labels the axis, unlike ``Thickness (nm)`` or ``Laser
    wavelength``.
    """
    text = normalize_name(heading[:200])
    unit = parse_unit(text)
    is_unit_only = unit and re.fullmatch(rf"[\W_]*(?:{UNIT_PATTERNS[unit]})[\W_]*", text)
    is_axis_name = _AXIS_HEADING.fullmatch(text) and not _AXIS_SETTING.search(text)
    is_map_coordinate = text.lstrip("#")[:2] in ("x", "x ") and (unit == "um" or text[0] == "#")
    return bool(
        is_unit_only or (is_axis_name and not is_map_coordinate and not re.search(r"\d\d", text))
    )


def is_shift_heading(heading: str) -> bool:
    return "shift" in heading.lower()


def is_channel_index_heading(heading: str) -> bool:
    """Return whether ``heading`` labels a channel index, as ``Pixel`` does."""
    return bool(_CHANNEL.fullmatch(normalize_name(heading[:200])))


def is_time_or_location_heading(heading: str) -> bool:
    """Return whether ``heading`` is empty, or labels the time or location of a scan in a series."""
    return bool(_COORDINATE.fullmatch(normalize_name(heading[:200])))


def is_year(label: str) -> bool:
    return bool(re.fullmatch(r"19[5-9]\d|20\d\d", label))


def is_summary_label(label: str) -> bool:
    """Return whether ``label`` marks a row as an aggregate, such as a total or a mean."""
    return bool(_SUMMARY.fullmatch(normalize_name(label).rstrip(":.")))
