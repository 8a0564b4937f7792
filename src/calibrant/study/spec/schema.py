"""The settings of a study: the schema of its TOML file."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PlainSerializer,
    PlainValidator,
    PositiveInt,
    ValidationInfo,
    model_validator,
)

from calibrant.base.registry import Role
from calibrant.data import CalibrantError, format_list, format_suggestion
from calibrant.data.name_matching import find_matching_names, match_keyword
from calibrant.study.spec.steps import Step

FORMAT = 1
ALL = "all"
# A key of the validation context. See ``load_study``.
ALLOW_UNKNOWN_METHODS = "allow_unknown_methods"


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _parse_step(role: Role, entry: Any, info: ValidationInfo) -> Step:
    allow_unknown = bool(info.context and info.context[ALLOW_UNKNOWN_METHODS])
    return Step.parse(role, entry, allow_unknown=allow_unknown)


def _parse_selection(entry: Any, info: ValidationInfo) -> Step | None:
    keeps_all = entry is None or (isinstance(entry, str) and match_keyword(entry, [ALL]))
    return None if keeps_all else _parse_step("selection", entry, info)


def _normalize_report_section_name(name: Any) -> Any:
    return (isinstance(name, str) and match_keyword(name, get_args(Section))) or name


def _make_step_validator(role: Role) -> PlainValidator:
    return PlainValidator(lambda entry, info: _parse_step(role, entry, info))


_list_validator = BeforeValidator(_as_list)
_step_serializer = PlainSerializer(lambda step: step.to_table() if step else ALL)
Names = Annotated[list[str], _list_validator]
Pretreatment = Annotated[
    list[Annotated[Step, _make_step_validator("pretreatment"), _step_serializer]], _list_validator
]
Selection = Annotated[Step | None, PlainValidator(_parse_selection), _step_serializer]
Model = Annotated[Step, _make_step_validator("model"), _step_serializer]
FoldScheme = Annotated[Step, _make_step_validator("fold scheme"), _step_serializer]
Screen = Annotated[Step, _make_step_validator("screen"), _step_serializer]
Splitter = Annotated[Step, _make_step_validator("splitter"), _step_serializer]
Reading = dict[str, bool | int | str]
Section = Literal[
    "fit_quality",
    "srd_boxes",
    "anova",
    "components",
    "steps",
    "method_table",
    "runs",
    "modes",
    "panels",
    "coefficients",
]


class _SettingsTable(BaseModel):
    model_config = ConfigDict(
        frozen=True, arbitrary_types_allowed=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _normalize_keys(cls, table: Any) -> Any:
        """Accept keys and keywords in any letter case, and suggest a correction for a typo."""
        if not isinstance(table, Mapping):
            return table
        fields, normalized = cls.model_fields, {}
        for key, value in table.items():
            if (name := match_keyword(key, fields)) is None:
                raise CalibrantError(
                    t"There is no setting '{key}'. {format_suggestion(key, fields)}",
                    code="unknown_setting",
                )
            if name in normalized:
                raise CalibrantError(
                    t"'{name}' is set twice. Remove one.", code="duplicate_setting"
                )
            keywords = get_args(fields[name].annotation)
            if get_origin(fields[name].annotation) is Literal and isinstance(value, str):
                text, value = value, match_keyword(value, keywords)
                if value is None:
                    raise CalibrantError(
                        t"{name} cannot be '{text}'. {format_suggestion(text, keywords)}",
                        code="invalid_choice",
                    )
            normalized[name] = value
        return normalized


class Exclusion(_SettingsTable):
    """A calibration sample to leave out: for all targets or one, and whole or one of its scans."""

    sample: str
    target: str | None = None
    scan: PositiveInt | None = None  # among the rows with its ID
    reason: str | None = None


def _parse_exclusion(entry: Any) -> Any:
    return entry if isinstance(entry, Mapping | Exclusion) else {"sample": entry}


def _parse_ranges(value: Any) -> Any:
    is_single_range = (
        isinstance(value, list | tuple) and value and isinstance(value[0], int | float)
    )
    return [value] if is_single_range else value


class DataSettings(_SettingsTable):
    targets: Names = []
    kind: str | None = None
    genuine: str | None = None
    alpha: Annotated[float, Field(gt=0, lt=1)] = 0.05
    group: str | None = None
    split: str | None = None
    exclude: Annotated[
        list[Annotated[Exclusion, BeforeValidator(_parse_exclusion)]], _list_validator
    ] = []
    ranges: Annotated[list[tuple[float, float]], BeforeValidator(_parse_ranges)] = []
    where: dict[str, Annotated[Names, Field(min_length=1)]] = {}
    weight: str | None = None
    units: dict[str, str] = {}
    # None rejects corrupt scans and only flags wrong references. The presets set it.
    set_aside_blunders: bool | None = None
    average_replicates: bool = False
    transform: Literal["none", "log"] = "none"
    log_offset: float = 0.0
    screens: Annotated[list[Screen], _list_validator] = []
    splitter: Splitter | None = None

    @property
    def group_column(self) -> str | None:
        """The name of the group column; None also for "none", which disables group detection."""
        return None if match_keyword(self.group or "", ["none"]) else self.group

    def get_unit(self, target: str) -> str:
        return next((self.units[name] for name in find_matching_names(target, self.units)), "")


class InputSettings(_SettingsTable):
    """The files of one measurement mode, and how to read them."""

    files: Annotated[Names, Field(min_length=1)]
    test: Names = []
    references: str | None = None
    reading: Reading = {}


class ValidationSettings(_SettingsTable):
    scheme: Literal["sorted", "random", "venetian", "contiguous", "leave_one_out"] = "sorted"
    folds: Annotated[int, Field(ge=2)] | None = None
    max_folds: Annotated[int, Field(ge=2)] = 10
    repeats: PositiveInt = 1
    repeat_up_to: PositiveInt = 200
    nested: bool = False
    permutations: NonNegativeInt = 0

    @model_validator(mode="after")
    def _check_repeats(self) -> ValidationSettings:
        if self.repeats > 1 and self.scheme not in ("sorted", "random"):
            raise CalibrantError(
                t"Repeating '{self.scheme}' folds gives the same folds again. "
                t"Set repeats = 1, or use 'sorted' or 'random'.",
                code="repeats_need_random_folds",
            )
        return self


class FinalSettings(_SettingsTable):
    rule: Literal["blend", "best", "srd"] = "blend"


class PaperSettings(_SettingsTable):
    practice: Literal["tune_on_test", "best_on_test", "rank_on_test"] = "tune_on_test"
    follow: bool = False


class FigureLabel(_SettingsTable):
    """A label and axis titles for the figures whose title matches. ``*`` matches any text."""

    title: str
    label: str
    x: str | None = None
    y: str | None = None


class ReportSettings(_SettingsTable):
    labels: list[FigureLabel] = []
    sections: Annotated[
        list[Annotated[Section, BeforeValidator(_normalize_report_section_name)]], _list_validator
    ] = []


class SearchSettings(_SettingsTable):
    """Every combination of its lists is a candidate, if the data's size is within its limits."""

    pretreatments: Annotated[list[Pretreatment], Field(min_length=1), _list_validator] = [[]]
    selections: Annotated[list[Selection], Field(min_length=1), _list_validator] = [None]
    models: Annotated[list[Model], Field(min_length=1), _list_validator]
    inner_cv: Annotated[list[FoldScheme], _list_validator] = []
    runs: Annotated[int, Field(ge=1, le=1000)] = 1
    transform: Literal["none", "log"] = "none"
    min_samples: NonNegativeInt = 0
    max_samples: PositiveInt | None = None
    min_variables: NonNegativeInt = 0
    max_variables: PositiveInt | None = None
    min_classes: NonNegativeInt = 0
    max_classes: PositiveInt | None = None

    def is_within_limits(self, n_samples: int, n_variables: int, n_classes: int = 1) -> bool:
        limits = (
            (self.min_samples, n_samples, self.max_samples),
            (self.min_variables, n_variables, self.max_variables),
            (self.min_classes, n_classes, self.max_classes),
        )
        return all(minimum <= size <= (maximum or size) for minimum, size, maximum in limits)


class GroupSourceRecord(_SettingsTable):
    """The source of a detected grouping: a column, the stems of the IDs, or runs of rows."""

    by: Literal["column", "ids", "rows"]
    column: str | None = None

    def __str__(self) -> str:
        descriptions = {"ids": "the stems of the IDs", "rows": "runs of rows"}
        return descriptions.get(self.by, f"the column '{self.column}'")


class SetAsideRecord(_SettingsTable):
    """A calibration row that a run set aside as a corrupt scan or a gross error."""

    row: PositiveInt  # among the target's calibration rows
    sample: str
    cause: str


class DataCleaningRecord(_SettingsTable):
    """The groups and the rows set aside for one target. It binds later runs on the same rows."""

    input: str
    target: str
    rows_hash: str
    groups: list[GroupSourceRecord] | None = None
    blunders: list[SetAsideRecord] | None = None


class Study(_SettingsTable):
    """All settings of a study, with every default and every preset resolved."""

    format: PositiveInt = FORMAT
    name: str = "custom"
    description: str = ""
    seed: NonNegativeInt = 0
    data: DataSettings = DataSettings()
    reading: Reading = {}  # for spectra that the command names
    inputs: dict[str, InputSettings] = {}
    validation: ValidationSettings = ValidationSettings()
    final: FinalSettings = FinalSettings()
    paper: PaperSettings = PaperSettings()
    report: ReportSettings = ReportSettings()
    search: Annotated[list[SearchSettings], Field(min_length=1), _list_validator]
    decided: list[DataCleaningRecord] = []

    def __repr__(self) -> str:
        return f"<Study '{self.name}' of {format_list(self.data.targets) or 'no target yet'}>"
