"""Finding, reading and writing study files."""

import tomllib
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import BaseModel, ValidationError

from calibrant.base.requirements import format_must_be_phrase
from calibrant.data import CalibrantError, format_suggestion
from calibrant.data.messages import Message, Option, make_message, to_message
from calibrant.data.name_matching import match_keyword
from calibrant.io.paths import expand_home
from calibrant.study.spec.schema import ALLOW_UNKNOWN_METHODS, FORMAT, Study

# A preset's or recipe's name, a file, or the tables of one.
type StudySource = str | PathLike[str] | Mapping[str, Any]

DEFAULT_PRESET = "standard"
_MAX_BYTES = 10_000_000
_DIRECTIVES = ("format", "extends", "add_to_search", "search")
# pydantic appends the member of a union that failed to the location of an error.
_UNION_MEMBERS = ("bool", "int", "str")


def list_builtin_studies(directory: str) -> dict[str, Path]:
    """Return the study files in the package's ``presets`` or ``recipes`` directory, by name."""
    return {path.stem: path for path in sorted((Path(__file__).parent / directory).glob("*.toml"))}


def find_builtin_study(name: str, *directories: str, option: str | None = None) -> Path:
    """Return the path of the built-in study ``name`` in one of ``directories``.

    ``option`` is the keyword that received ``name``, recorded in the error for an unknown name.
    """
    files = {
        stem: path
        for directory in directories
        for stem, path in list_builtin_studies(directory).items()
    }
    if (stem := match_keyword(name, files)) is None:
        hint = format_suggestion(name, files)
        raise CalibrantError(
            t"'{name}' is not among the {' or '.join(directories)}. {hint}",
            code="unknown_study",
            option=option,
            choices=files,
        )
    return files[stem]


def load_study(source: StudySource, *, allow_unknown_methods: bool = False) -> Study:
    """Read and validate a study from a built-in name, a file or a mapping of its tables.

    With ``allow_unknown_methods``, a method that is not registered keeps its name and settings.
    Such a study can be shown, but not run.
    """
    try:
        return _load_study_from_source(source, allow_unknown_methods)
    except RecursionError:
        name = "The study" if isinstance(source, Mapping) else source
        raise CalibrantError(
            t"{name} is nested too deeply to be a study. Check it.", code="study_nested_too_deeply"
        ) from None


def _load_study_from_source(source: StudySource, allow_unknown_methods: bool) -> Study:
    if isinstance(source, Mapping):
        return _validate_study(source, "The study", Path.cwd(), allow_unknown_methods)
    path = expand_home(source)
    if not path.is_file():
        if path.suffix or len(path.parts) > 1:
            raise CalibrantError(
                t"The study file {path} does not exist. Check its name.", code="study_not_found"
            )
        path = find_builtin_study(str(source), "presets", "recipes", option="study")
    if not (tables := _read_toml(path)):
        raise CalibrantError(
            t"{path} holds no settings. Add some, or leave out {Option('study')}.",
            code="study_empty",
            option="study",
        )
    return _validate_study(tables, str(source), path.parent, allow_unknown_methods)


def update_study(study: Study, **changes: Any) -> Study:
    """Return a validated copy with ``changes`` merged in. Give a table's settings as a dict."""
    tables = {name: dict(part) if isinstance(part, BaseModel) else part for name, part in study}
    return _validate_study(_merge_tables(tables, changes), "The options", Path.cwd())


def dump_study(study: Study) -> str:
    """Return the study as TOML with every setting written out, which ``load_study`` reads."""
    return tomli_w.dumps(study.model_dump(exclude_none=True))


def strip_directories(study: Study) -> Study:
    """Reduce the study's paths to file names, for reports that are passed on to others."""
    return _map_paths(study, lambda name: Path(name).name)


def _read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MAX_BYTES:
        raise CalibrantError(
            t"{path} is over 10 MB, too large for a study file. Check its name.",
            code="study_too_large",
        )
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise CalibrantError(
            t"{path} is not UTF-8 text. Save it again as UTF-8.", code="study_not_utf8"
        ) from error
    except tomllib.TOMLDecodeError as error:
        raise CalibrantError(
            t"{path} is not valid TOML: {error}. Put text in straight quotes, write true and "
            t"false in lower case, and use / in paths.",
            code="invalid_toml",
        ) from error


def _validate_study(
    tables: Mapping[str, Any],
    source_name: str,
    directory: Path,
    allow_unknown_methods: bool = False,
) -> Study:
    """Return the study in ``tables``, with paths resolved against ``directory``.

    Errors start with ``source_name``, and have the code of their cause.
    """
    tables = {match_keyword(key, _DIRECTIVES) or key: value for key, value in tables.items()}
    if isinstance(version := tables.get("format"), int) and version > FORMAT:
        raise CalibrantError(
            t"{source_name} has format {version}, and this release reads up to {FORMAT}. "
            t"Upgrade calibrant.",
            code="study_format_too_new",
        )
    try:
        context = {ALLOW_UNKNOWN_METHODS: allow_unknown_methods}
        study = Study.model_validate(_resolve_extends(tables), context=context)
    except ValidationError as error:
        detail = _format_validation_error(error)
        raise CalibrantError(t"{source_name}{detail}", code=detail.code) from None
    except CalibrantError as error:
        raise CalibrantError(t"{source_name}, at extends: {error}", code=error.code) from None
    return _map_paths(study, lambda name: str((directory / expand_home(name)).absolute()))


def _resolve_extends(tables: dict[str, Any]) -> dict[str, Any]:
    """Merge ``tables`` into the built-in study that they extend, or into the default preset."""
    adds_to_search = tables.pop("add_to_search", False)
    name = tables.pop("extends", None)
    if name is None:
        if "search" in tables and not adds_to_search:
            return tables
        name = DEFAULT_PRESET
    base = _resolve_extends(_read_toml(find_builtin_study(str(name), "presets", "recipes")))
    if "search" in tables:
        # A study that names its own methods drops no reference unless it asks to.
        base.get("data", {}).pop("set_aside_blunders", None)
    if adds_to_search:
        blocks = tables.get("search", [])
        tables["search"] = base["search"] + (blocks if isinstance(blocks, list) else [blocks])
    return _merge_tables(base, tables)


def _merge_tables(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Merge tables one level deep. Anything deeper, such as a method, is replaced whole."""
    merged = dict(base)
    for key, value in changes.items():
        name = match_keyword(key, base) or key
        old = base.get(name)
        if isinstance(old, Mapping) and isinstance(value, Mapping):
            value = {
                **old,
                **{match_keyword(inner, old) or inner: new for inner, new in value.items()},
            }
        merged[name] = value
    return merged


def _map_paths(study: Study, transform: Callable[[str], str]) -> Study:
    inputs = {
        name: entry.model_copy(
            update={
                "files": list(map(transform, entry.files)),
                "test": list(map(transform, entry.test)),
                "references": entry.references and transform(entry.references),
            }
        )
        for name, entry in study.inputs.items()
    }
    return study.model_copy(update={"inputs": inputs})


def _format_validation_error(error: ValidationError) -> Message:
    """Return the location and the cause of the first error, to follow the study's name."""
    first = error.errors()[0]
    location = _format_location(first["loc"])
    if first["type"] == "value_error":
        cause = to_message(first["ctx"]["error"], "error")
        return make_message(cause.code, "error", t"{location}: {cause}")
    if first["type"] == "missing":
        text = t"{location}: this setting is missing. Add it."
        return make_message("setting_missing", "error", text)
    errors = [item for item in error.errors() if _format_location(item["loc"]) == location]
    table, _, setting = location.rpartition(", ")
    requirement = format_must_be_phrase(errors)
    text = t"{table}: {setting} must be {requirement}, got {first['input']!r}."
    return make_message("invalid_setting", "error", text)


def _format_location(parts: tuple[int | str, ...]) -> str:
    return "".join(
        f" #{part + 1}" if isinstance(part, int) else f", {part}"
        for part in parts
        if part not in _UNION_MEMBERS
    )
