"""The study and the commands reach a target's type only through its interfaces."""

import ast
from pathlib import Path

import pytest

import calibrant
from calibrant.evaluate.evaluator import Evaluator, Validator
from calibrant.evaluate.validation import BaseValidation
from calibrant.model import TargetModel
from calibrant.model.classifier import LabelModel
from calibrant.targets.base import TargetType
from calibrant.targets.finalizer import Finalizer
from calibrant.targets.registry import TARGET_TYPES
from calibrant.targets.scoring import Scoring

SOURCE_DIRECTORY = Path(calibrant.__file__).parent
TYPE_PACKAGES = tuple(
    f"calibrant.targets.{name}" for name in ("regression", "classification", "one_class")
)
INTERFACES = (TargetType, Scoring, Finalizer, Evaluator, Validator, BaseValidation)


def list_subclasses(cls):
    return [item for child in cls.__subclasses__() for item in (child, *list_subclasses(child))]


CONCRETE_CLASS_NAMES = {"TargetModel", "LabelModel"} | {
    cls.__name__ for base in (*INTERFACES, TargetModel, LabelModel) for cls in list_subclasses(base)
}


def has_type_name(*nodes):
    """Return whether a node is a type's name, or a literal collection that holds one."""
    return any(
        (isinstance(node, ast.Constant) and node.value in TARGET_TYPES)
        or has_type_name(*getattr(node, "elts", ()))
        for node in nodes
    )


def is_type_dependent(node):
    match node:
        case ast.ImportFrom(module=module, names=names):
            paths = [f"{module}.{alias.name}" for alias in names]
            return any(path.startswith(TYPE_PACKAGES) for path in paths)
        case ast.Import(names=names):
            return any(alias.name.startswith(TYPE_PACKAGES) for alias in names)
        case ast.Call(func=ast.Name("isinstance" | "issubclass"), args=[_, classes]):
            return not CONCRETE_CLASS_NAMES.isdisjoint(list_names(classes))
        case ast.MatchClass(cls=cls):
            return not CONCRETE_CLASS_NAMES.isdisjoint(list_names(cls))
        case ast.Compare(left=left, comparators=comparators):
            operands = [left, *comparators]
            has_class = not CONCRETE_CLASS_NAMES.isdisjoint(list_names(node))
            return has_class or has_type_name(*operands)
        case ast.MatchValue(value=value):
            return has_type_name(value)
        case ast.Attribute(attr="classes"):
            # Only label targets have classes, so reading them tests the type.
            return True
        case ast.Call(func=ast.Name("getattr" | "hasattr"), args=[_, ast.Constant("classes"), *_]):
            return True
    return False


def list_names(node):
    return [getattr(item, "id", None) or getattr(item, "attr", None) for item in ast.walk(node)]


def find_type_branches(source):
    return [node for node in ast.walk(ast.parse(source)) if is_type_dependent(node)]


@pytest.mark.parametrize("package", ["study", "workflow"])
def test_package_has_no_branch_on_target_type(package):
    paths = sorted((SOURCE_DIRECTORY / package).rglob("*.py"))
    assert paths
    branches = [
        f"{path.relative_to(SOURCE_DIRECTORY)}:{node.lineno}: {ast.unparse(node)}"
        for path in paths
        for node in find_type_branches(path.read_text("utf-8"))
    ]
    assert branches == []


@pytest.mark.parametrize(
    "source",
    [
        "saved.kind == 'quantity'",
        "kind in ('class', 'membership')",
        "kind != Regression.name",
        "isinstance(model, TargetModel)",
        "isinstance(model, int | classifier.ClassModel)",
        "bool(target_type.target.classes)",
        "getattr(model, 'classes', ())",
        "from calibrant.targets.regression.scoring import RegressionScoring",
        "from calibrant.targets import one_class",
        "match kind:\n case 'class': pass",
        "match model:\n case LabelModel(): pass",
    ],
)
def test_detector_finds_each_form_of_branch(source):
    assert find_type_branches(source)


@pytest.mark.parametrize("source", ["saved.kind == target.kind", "row = {'quantity': signal}"])
def test_detector_accepts_type_independent_code(source):
    assert not find_type_branches(source)
