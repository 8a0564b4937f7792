"""A parser for pretreatments in the syntax of the command line and of reports."""

import ast
from typing import Any

from calibrant.data import CalibrantError
from calibrant.data.messages import Option
from calibrant.data.name_matching import match_keyword
from calibrant.study.spec.files import list_builtin_studies, load_study
from calibrant.study.spec.steps import Step


def parse_pretreatment(entry: Any) -> Step:
    """Parse ``SNV``, ``SavitzkyGolay(window=15)``, or a label such as ``1st derivative``.

    An ``entry`` that is not a string goes to ``Step.parse``.
    """
    if not isinstance(entry, str):
        return Step.parse("pretreatment", entry)
    name, bracket, settings = entry.partition("(")
    if not bracket:
        labelled = _get_labelled_steps()
        label = match_keyword(name, labelled)
        return labelled[label] if label else Step.parse("pretreatment", name.strip())
    try:
        call = ast.parse(f"step({settings}", mode="eval").body
        if not isinstance(call, ast.Call) or call.args:
            raise ValueError
        table = {str(setting.arg): _parse_literal(setting.value) for setting in call.keywords}
    except SyntaxError, ValueError:
        example = Option("pretreat", "SavitzkyGolay(window=15, derivative=1)")
        raise CalibrantError(
            t"Cannot read the pretreatment '{entry}'. Name each setting, as in {example}.",
            code="invalid_pretreatment_syntax",
            option="pretreat",
        ) from None
    return Step.parse("pretreatment", table | {"method": name.strip()})


def _get_labelled_steps() -> dict[str, Step]:
    searches = load_study(list_builtin_studies("presets")["standard"]).search
    steps = (step for search in searches for chain in search.pretreatments for step in chain)
    return {step.label: step for step in steps if step.label}


def _parse_literal(node: ast.expr) -> Any:
    return node.id if isinstance(node, ast.Name) else ast.literal_eval(node)
