"""Descriptions of the methods, presets and recipes that a study file can name."""

import textwrap

from calibrant.base.docstrings import format_help_text
from calibrant.base.parameters import NONE_KEYWORD
from calibrant.base.registry import ROLES, get_methods
from calibrant.data import CalibrantError, format_suggestion
from calibrant.data.name_matching import match_keyword
from calibrant.study.spec.files import list_builtin_studies, load_study
from calibrant.study.spec.steps import get_default_settings

_BUILTIN_DIRECTORIES = ("presets", "recipes")
_LINE_WIDTH = 100


def format_catalogue_overview() -> str:
    """Return a list of every method, preset and recipe, each with its summary."""
    sections = {
        f"{role}s": {
            name: format_help_text(method).partition("\n\n")[0]
            for name, method in get_methods(role).items()
        }
        for role in ROLES
    }
    for directory in _BUILTIN_DIRECTORIES:
        sections[directory] = {
            name: load_study(path).description
            for name, path in list_builtin_studies(directory).items()
        }
    indent = 4 + max(len(name) for entries in sections.values() for name in entries)
    lines = []
    for title, entries in sections.items():
        lines.append(title.capitalize())
        for name, text in entries.items():
            first_indent = f"  {name}".ljust(indent)
            lines += textwrap.wrap(
                text,
                _LINE_WIDTH,
                initial_indent=first_indent,
                subsequent_indent=" " * indent,
            )
        lines.append("")
    return "\n".join([*lines, "`calibrant methods NAME` shows the settings of one."])


def describe_entry(query: str) -> str:
    """Return a method's description and settings, or the file of a preset or recipe."""
    files = {
        name: path
        for directory in _BUILTIN_DIRECTORIES
        for name, path in list_builtin_studies(directory).items()
    }
    methods_by_name = {name: method for role in ROLES for name, method in get_methods(role).items()}
    name = match_keyword(query, [*files, *methods_by_name])
    if name is None:
        raise CalibrantError(
            t"There is no method '{query}'. {format_suggestion(query, [*methods_by_name, *files])}",
            code="unknown_method",
        )
    if name in files:
        return files[name].read_text(encoding="utf-8").rstrip()
    settings = [
        f"  {setting} = {NONE_KEYWORD if value is None else value}"
        for setting, value in get_default_settings(methods_by_name[name]).items()
    ]
    text = format_help_text(methods_by_name[name])
    return "\n".join([f"{name}: {text}", "", "Settings:", *(settings or ["  none"])])
