"""The target types that a study can name."""

from calibrant.data import CalibrantError, Columns, require_choice
from calibrant.data.labels import is_label_column
from calibrant.data.messages import Option
from calibrant.evaluate.evaluator import Evaluator
from calibrant.model import Predictor
from calibrant.targets.base import TargetType
from calibrant.targets.classification.target_type import Classification
from calibrant.targets.one_class.target_type import OneClass
from calibrant.targets.regression.target_type import Regression
from calibrant.targets.types import TargetOptions

TARGET_TYPES: dict[str, type[TargetType]] = {
    cls.name: cls for cls in (Regression, Classification, OneClass)
}


def infer_target_types(
    columns: Columns, names: list[str], kind: str | None, genuine: str | None
) -> dict[str, str]:
    """Return each target's type name. Without ``kind``, text means classes and numbers amounts."""
    requested = kind and require_choice("kind", kind.lower(), TARGET_TYPES)
    type_names = {
        name: requested or (Classification if is_label_column(columns, name) else Regression).name
        for name in names
    }
    if genuine is None:
        return type_names
    # ``genuine`` makes a single numeric target a column of class codes.
    labelled = [name for name in names if type_names[name] != Regression.name]
    labelled = labelled or (names if len(names) == 1 and not requested else [])
    if not labelled:
        raise CalibrantError(
            t"{Option('genuine')} needs a target that holds labels.",
            code="genuine_without_labels",
            option="genuine",
        )
    return type_names | dict.fromkeys(labelled, OneClass.name)


def read_target(columns: Columns, name: str, kind: str, options: TargetOptions) -> TargetType:
    """Parse the column ``name`` as a target of the type ``kind``."""
    return TARGET_TYPES[kind].read(columns, name, options)


def get_evaluator_class(kind: str) -> type[Evaluator]:
    """Return the evaluator class of the type ``kind``, or the generic one if it is unregistered."""
    return TARGET_TYPES.get(kind, TargetType).evaluator_class


def create_evaluator(predictor: Predictor, unit: str = "") -> Evaluator:
    """Return the evaluator of a saved ``predictor`` whose results are in ``unit``."""
    return get_evaluator_class(predictor.kind)(predictor, unit)
