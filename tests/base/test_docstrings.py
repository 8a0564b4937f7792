import inspect
import pydoc

import pytest

from calibrant.base.docstrings import format_help_text, parse_entries
from calibrant.base.parameters import parameters
from calibrant.base.registry import get_methods
from calibrant.select import VIP, IntervalPCR

METHODS = {
    name: method
    for role in ("pretreatment", "selection", "model")
    for name, method in get_methods(role).items()
    if method.__module__.startswith("calibrant.")
}


@parameters
class Documented(VIP):
    """Summary line.

    Parameters
    ----------
    low, high : float
        The ``limits``,
        on two lines.
    scale : bool
        Overridden text.

    Examples
    --------
    >>> Documented().low
    0.0
    """

    low: float = 0.0
    high: float = 1.0


@pytest.mark.parametrize("name", METHODS)
def test_docstring_lists_exactly_the_constructor_parameters(name):
    method = METHODS[name]
    assert set(parse_entries(method, "Parameters")) == set(inspect.signature(method).parameters)


def test_inherited_parameter_is_documented_once():
    assert pydoc.plain(pydoc.render_doc(IntervalPCR)).count("n_intervals : int") == 1


def test_completion_keeps_overrides_and_inherits_the_rest():
    entries = parse_entries(Documented, "Parameters")
    assert set(entries) == set(inspect.signature(Documented).parameters)
    assert entries["scale"] == "scale : bool\n    Overridden text."
    assert entries["threshold"] == parse_entries(VIP, "Parameters")["threshold"]
    assert {"scores_", "support_", "operation_"} <= set(parse_entries(Documented, "Attributes"))
    assert Documented.__doc__.count("low, high : float") == 1
    assert Documented.__doc__.endswith("Examples\n--------\n>>> Documented().low\n0.0")


def test_help_text_has_no_markup_or_python_sections():
    summary, parameter_lines = format_help_text(Documented).split("\n\n")
    assert summary == "Summary line."
    assert parameter_lines.startswith("low, high: The limits, on two lines.\nscale: Overridden")
