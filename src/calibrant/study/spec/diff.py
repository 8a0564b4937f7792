"""A study's settings as short texts, for comparison with other studies."""

from collections.abc import Mapping, Sequence
from typing import Any

from calibrant.study.spec.files import strip_directories
from calibrant.study.spec.schema import ALL, Exclusion, Study

_TABLES = ("data", "validation", "final", "paper", "report")
_EMPTY_TEXT = "none"


def format_study_settings(studies: Sequence[Study]) -> list[dict[str, str]]:
    """Return each study's settings as text by key. A search is summarized by its methods.

    If searches differ in more than that summary shows, ``search (details)`` numbers the variants.
    """
    settings_by_study = [_format_settings(strip_directories(study)) for study in studies]
    searches = [repr(study.model_dump()["search"]) for study in studies]
    summaries = {
        repr([text for key, text in settings.items() if key.startswith("search")])
        for settings in settings_by_study
    }
    if len(set(searches)) > len(summaries):
        variants = list(dict.fromkeys(searches))
        for settings, search in zip(settings_by_study, searches, strict=True):
            settings["search (details)"] = f"variant {variants.index(search) + 1}: see study.toml"
    return settings_by_study


def _format_settings(study: Study) -> dict[str, str]:
    values: dict[str, Any] = {"name": study.name, "seed": study.seed, "reading": study.reading}
    values |= {f"{table}.{key}": value for table in _TABLES for key, value in getattr(study, table)}
    values["data.ranges"] = [f"{low:g}:{high:g}" for low, high in study.data.ranges]
    values["report.labels"] = [figure.label for figure in study.report.labels]
    values["inputs"] = list(study.inputs)
    methods = {
        "pretreatments": lambda block: [
            " + ".join(map(str, steps)) or _EMPTY_TEXT for steps in block.pretreatments
        ],
        "selections": lambda block: [str(step or ALL) for step in block.selections],
        "models": lambda block: list(map(str, block.models)),
    }
    for key, list_names in methods.items():
        values[f"search.{key}"] = sorted(
            {name for block in study.search for name in list_names(block)}
        )
    return {key: _format_value(value) or _EMPTY_TEXT for key, value in values.items()}


def _format_value(value: Any) -> str:
    if isinstance(value, Exclusion):
        details = [value.scan and f"scan {value.scan}", value.target, value.reason]
        description = ", ".join(str(detail) for detail in details if detail)
        return f"{value.sample} ({description})" if description else value.sample
    if isinstance(value, Mapping):
        return "; ".join(f"{key} = {_format_value(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_format_value, value))
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)
