"""Completion and plain-text formatting of the estimators' NumPy-style docstrings."""

import inspect
import re
from collections.abc import Callable
from textwrap import fill

_LINE_WIDTH = 96
_INDENT = "    "
_SECTION_HEADER = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
_SECTION_ORDER = ("", "Parameters", "Attributes")
_PYTHON_ONLY_SECTIONS = ("Attributes", "Returns", "Yields", "Raises", "Examples")
# The type and description of the parameters that mean the same in every estimator.
_COMMON_PARAMETERS = {
    "cv": (
        "int, str, splitter, list or None",
        "The folds of the inner cross-validation: a fold count, the name of a fold scheme, a "
        "splitter, or a list of (training rows, held-out rows). None means five folds. The rows "
        "of one group are always in the same fold.",
    ),
    "max_components": ("int", "The largest number of components to evaluate."),
    "n_components": (
        "int or None",
        "A fixed number of components. None selects it by cross-validation.",
    ),
    "n_jobs": ("int", "The number of threads. The result does not depend on it."),
    "progress": ("bool", "Whether to show a progress bar on standard error."),
    "random_state": ("int or None", "The seed of the random number generator."),
    "scale": ("bool", "Whether to scale each column to unit variance before fitting."),
}


def build_docstring_with_inherited(cls: type) -> str | None:
    """Return the docstring of ``cls`` with the inherited parameters and attributes added.

    An entry that the docstring lacks comes from the nearest base class that has it, or else, for
    a parameter, from ``_COMMON_PARAMETERS``.
    """
    if not cls.__doc__:
        return None
    sections = _parse_sections(cls.__doc__)
    parameters = parse_entries(cls, "Parameters")
    attributes = parse_entries(cls, "Attributes")
    inherited_parameters = {
        name: f"{name} : {type_name}\n{_INDENT}{_wrap(description, len(_INDENT))}"
        for name, (type_name, description) in _COMMON_PARAMETERS.items()
    }
    for base in reversed(cls.__mro__[1:]):
        inherited_parameters |= parse_entries(base, "Parameters")
    for name in _list_parameter_names(cls):
        if name in inherited_parameters:
            parameters.setdefault(name, inherited_parameters[name])
    for base in cls.__mro__[1:]:
        for name, entry in parse_entries(base, "Attributes").items():
            attributes.setdefault(name, entry)
    sections["Parameters"] = "\n".join(dict.fromkeys(parameters.values()))
    sections["Attributes"] = "\n".join(dict.fromkeys(attributes.values()))
    return "\n\n".join(
        f"{title}\n{'-' * len(title)}\n{sections[title]}" if title else sections[title]
        for title in dict.fromkeys([*_SECTION_ORDER, *sections])
        if sections[title]
    )


def parse_entries(documented: object, title: str) -> dict[str, str]:
    """Map each name in the docstring section ``title`` to its entry, header line included."""
    body = _parse_sections(documented.__doc__ or "").get(title, "")
    return {
        name.strip(): entry
        for entry in _split_entries(body)
        for name in _get_entry_names(entry).split(",")
    }


def format_help_text(method: Callable[..., object]) -> str:
    """Return the docstring of ``method`` as plain text for the command line and the workbench.

    Each parameter becomes ``name: description``. Sections that concern only Python are omitted.
    """
    paragraphs = []
    for title, body in _parse_sections(inspect.getdoc(method) or "").items():
        body = body.replace("``", "")
        if title == "Parameters":
            paragraphs.append("\n".join(map(_format_entry, _split_entries(body))))
        elif title not in _PYTHON_ONLY_SECTIONS:
            paragraphs.append(f"{title}:\n{body}" if title else body)
    return "\n\n".join(paragraphs)


def _parse_sections(docstring: str) -> dict[str, str]:
    """Map each section title to its body. The text before the first section has the title ""."""
    parts = ["", *_SECTION_HEADER.split(inspect.cleandoc(docstring))]
    return {title: body.strip() for title, body in zip(parts[::2], parts[1::2], strict=True)}


def _split_entries(body: str) -> list[str]:
    return [entry.rstrip() for entry in re.split(r"\n(?=\S)", body) if entry]


def _get_entry_names(entry: str) -> str:
    return entry.partition("\n")[0].partition(":")[0].strip()


def _format_entry(entry: str) -> str:
    description = " ".join(entry.partition("\n")[2].split())
    return _wrap(f"{_get_entry_names(entry)}: {description}")


def _wrap(text: str, margin: int = 0) -> str:
    return fill(text, _LINE_WIDTH - margin, subsequent_indent=_INDENT, break_on_hyphens=False)


def _list_parameter_names(cls: type) -> list[str]:
    """Return the annotated attributes that the ``parameters`` decorator turns into arguments."""
    hints = [hint for base in cls.__mro__[::-1] for hint in inspect.get_annotations(base).items()]
    excluded = {name for name, hint in hints if name.startswith("_") or "ClassVar" in str(hint)}
    return [name for name in dict(hints) if name not in excluded]
