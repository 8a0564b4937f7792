"""The jobs that the browser can request. Each builds the one command that is shown and run."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal

import tomli_w
from pydantic import Field, PositiveFloat, PositiveInt

from calibrant.data import CalibrantError, Option
from calibrant.study.spec.files import (
    DEFAULT_PRESET,
    find_builtin_study,
    list_builtin_studies,
    load_study,
)
from calibrant.workbench.dataset_cache import get_read_options, load_dataset, resolve_existing_path
from calibrant.workbench.project import FitOptions, PredictionOptions, Project, Source, StrictModel
from calibrant.workflow.fit.dry_run import DryRunSummary, run_dry_fit
from calibrant.workflow.fit.prepare import prepare_study


@dataclass(frozen=True)
class Command:
    """The arguments after ``calibrant``, to run in the project directory.

    ``files`` maps the paths of the files to write beforehand to their content.
    """

    argv: list[str]
    output_path: str
    files: dict[str, str] = field(default_factory=dict)


class _Action(StrictModel):
    # The output path, in which {} is the serial number of the output in its directory.
    output_template: ClassVar[str]
    action: str

    def build_command(self, project: Project, serial: int) -> Command:
        """Return the command of this action for output number ``serial``."""
        output_path = self.output_template.format(f"{serial:03}")
        return Command(
            [self.action, *self._iter_arguments(project), "--out", output_path], output_path
        )

    def _iter_arguments(self, project: Project) -> Iterable[str]:
        raise NotImplementedError


class Explore(_Action):
    output_template = "explorations/{}"
    action: Literal["explore"]
    source: Source
    ranges: tuple[tuple[float, float], ...] = ()
    pretreat: tuple[str, ...] = ()

    def _iter_arguments(self, project: Project) -> Iterator[str]:
        yield from _iter_data_arguments(project, self.source)
        yield from _format_options(
            range=list(map(_format_range, self.ranges)), pretreat=list(self.pretreat)
        )


class Fit(_Action):
    output_template = "runs/{}"
    action: Literal["fit"]
    source: Source
    plan: FitOptions
    ranges: tuple[tuple[float, float], ...] = ()
    excluded: dict[str, str] = Field(default_factory=dict)

    def build_command(self, project: Project, serial: int) -> Command:
        plan, files = self.plan, {}
        study_name = find_builtin_study(plan.study, "presets", "recipes").stem
        if plan.tables:
            study_path = f"studies/{serial:03}.toml"
            files[study_path] = tomli_w.dumps(_build_study(study_name, plan.tables))
            study_arguments = _format_options(study=study_path)
        elif study_name in list_builtin_studies("presets"):
            study_arguments = _format_options(
                preset=None if study_name == DEFAULT_PRESET else study_name
            )
        else:
            study_arguments = _format_options(study=study_name)
        slug = re.sub(r"[^a-z0-9]+", "-", " ".join(plan.targets).lower())[:30]
        output_path = self.output_template.format(f"{serial:03}-{slug.strip('-')}".rstrip("-"))
        return Command(
            ["fit", *self._iter_arguments(project), *study_arguments, "--out", output_path],
            output_path,
            files,
        )

    def preview_study(self, project: Project) -> list[DryRunSummary]:
        """Return the rows and groups that the fit would use for each target."""
        plan, source = self.plan, self.source
        if not plan.targets:
            return []
        tables = dict(plan.tables)
        # The search does not affect the rows, and it may be incomplete while the user edits it.
        if not all(block.get("models") for block in tables.get("search", ())):
            del tables["search"]
        test_source = source.model_copy(update={"spectra": source.test})
        prepared = prepare_study(
            load_dataset(project, source),
            test=load_dataset(project, test_source) if source.test else None,
            ranges=self.ranges,
            exclude=[{"sample": sample_id} for sample_id in self.excluded],
            study=_build_study(plan.study, tables),
            **self._get_target_options(),
        )
        return run_dry_fit(prepared)

    def _get_target_options(self) -> dict[str, Any]:
        """Return the options that have the same form in the command and in ``prepare_study``."""
        plan = self.plan
        return {
            "target": plan.targets,
            "kind": plan.kind,
            "genuine": plan.genuine,
            "group": plan.group,
            "split": None if self.source.test else plan.split,
            "weight": plan.weight,
            "where": plan.where,
            "target_unit": [
                f"{name}={plan.units[name]}" for name in plan.targets if name in plan.units
            ],
        }

    def _iter_arguments(self, project: Project) -> Iterator[str]:
        yield from _iter_data_arguments(project, self.source)
        yield from _format_options(
            test=_check_and_format_paths(project, self.source.test),
            **self._get_target_options(),
            range=list(map(_format_range, self.ranges)),
        )
        if len(reasons := set(self.excluded.values())) == 1:
            yield from _format_options(exclude=list(self.excluded), reason=reasons.pop() or None)
        else:
            yield from _format_options(exclude=list(map(",reason=".join, self.excluded.items())))


class Update(_Action):
    output_template = "runs/{}-update"
    action: Literal["update"]
    run: str
    source: Source
    resample: bool = False

    def _iter_arguments(self, project: Project) -> Iterator[str]:
        yield from _check_and_format_paths(project, [self.run])
        yield from _iter_data_arguments(project, self.source)
        yield from _format_options(resample=self.resample)


class Compare(_Action):
    output_template = "comparisons/{}"
    action: Literal["compare"]
    runs: list[str]

    def _iter_arguments(self, project: Project) -> list[str]:
        return _check_and_format_paths(project, self.runs)


class Predict(_Action):
    output_template = "predictions/{}.csv"
    action: Literal["predict", "watch"]
    routine: PredictionOptions
    source: Source

    def _iter_arguments(self, project: Project) -> Iterator[str]:
        options = self.routine
        yield from _format_model_path(project, options.model)
        yield from _iter_data_arguments(
            project, self.source.model_copy(update={"references": None})
        )
        limits = [
            f"{target}={_format_range(bounds)}"
            for target, bounds in options.limits.items()
            if bounds != (None, None)
        ]
        average = options.average and self.action == "predict"
        yield from _format_options(
            spec=limits, claimed=options.claimed, average=average, resample=options.resample
        )


class Validate(_Action):
    """A limit is a number for a model with one quantity, or else a mapping by target."""

    output_template = "validations/{}"
    action: Literal["validate"]
    model: str
    source: Source
    date: str | None = None
    date_order: str | None = None
    group: str | None = None
    by: str | None = None
    max_rmsep: PositiveFloat | dict[str, PositiveFloat] | None = None
    max_bias: PositiveFloat | dict[str, PositiveFloat] | None = None
    resample: bool = False

    def _iter_arguments(self, project: Project) -> Iterator[str]:
        yield from _format_model_path(project, self.model)
        yield from _iter_data_arguments(project, self.source)
        yield from _format_options(**self.model_dump(exclude={"action", "model", "source"}))


class Drift(_Action):
    """``source`` has scans, or the output table of a watch."""

    output_template = "drift/{}"
    action: Literal["drift"]
    model: str
    source: Source
    date: str | None = None
    date_order: str | None = None
    resample: bool = False

    def _iter_arguments(self, project: Project) -> Iterator[str]:
        yield from _format_model_path(project, self.model)
        yield from _iter_data_arguments(
            project, self.source.model_copy(update={"references": None})
        )
        yield from _format_options(
            date=self.date, date_order=self.date_order, resample=self.resample
        )


class Choose(_Action):
    output_template = "choices/{}.csv"
    action: Literal["choose"]
    source: Source
    count: PositiveInt
    model: str | None = None

    def _iter_arguments(self, project: Project) -> Iterator[str]:
        yield from _iter_data_arguments(
            project, self.source.model_copy(update={"references": None})
        )
        yield from _format_options(
            count=self.count, model=self.model and _format_model_path(project, self.model)
        )


class Transfer(_Action):
    """``source`` has the standards on the new instrument, and ``primary`` on the original one."""

    output_template = "models/{}-transferred.calibrant"
    action: Literal["transfer"]
    model: str
    source: Source
    primary: Source = Source()
    method: str | None = None

    def _iter_arguments(self, project: Project) -> Iterator[str]:
        yield from _format_model_path(project, self.model)
        yield from _format_options(
            secondary=_check_and_format_paths(project, self.source.spectra),
            primary=_check_and_format_paths(project, self.primary.spectra),
            method=self.method,
        )
        # The command has one set of read options for both instruments.
        read_options = self.primary.reading | self.source.reading
        yield from _iter_read_option_arguments(
            project, self.source.model_copy(update={"reading": read_options})
        )


class Export(_Action):
    output_template = "models/{}-equation.csv"
    action: Literal["export"]
    model: str
    target: str | None = None

    def _iter_arguments(self, project: Project) -> list[str]:
        return [*_format_model_path(project, self.model), *_format_options(target=self.target)]


Action = Annotated[
    Explore | Fit | Update | Compare | Predict | Validate | Drift | Choose | Transfer | Export,
    Field(discriminator="action"),
]


def _build_study(base: str, tables: dict[str, Any]) -> dict[str, Any]:
    """Return a validated study that extends the preset or recipe ``base`` with ``tables``."""
    # The ``inputs`` table is not allowed, because its paths would bypass the path checks.
    if unknown := tables.keys() - {"seed", "data", "validation", "final", "paper", "search"}:
        raise CalibrantError(
            t"The workbench cannot set {min(unknown)}. Use a study file.",
            code="unsupported_study_table",
        )
    if "search" in tables and not all(block.get("models") for block in tables["search"]):
        raise CalibrantError(
            "Your own choice of methods needs a model. Add one.", code="search_without_model"
        )
    study = {"extends": base, "name": "custom" if "search" in tables else base, **tables}
    load_study(study)
    return study


def _format_range(bounds: Iterable[float | None]) -> str:
    return ":".join("" if bound is None else f"{bound:.12g}" for bound in bounds)


def _format_options(**options: Any) -> Iterator[str]:
    """Yield command-line options. True is a switch, and None and False are omitted.

    A list repeats the option, and so does a mapping, with a ``KEY=VALUE`` for each entry.
    """
    for name, values in options.items():
        if isinstance(values, dict):
            values = [f"{key}={value}" for key, value in values.items()]
        for value in values if isinstance(values, list) else [values]:
            if value is True:
                yield Option(name).format_for_cli()
            elif value is not None and value is not False:
                yield from (Option(name).format_for_cli(), str(value))


def _check_and_format_paths(project: Project, names: Iterable[str]) -> list[str]:
    """Check that each path exists and is readable, and return it as a command argument."""
    paths = [project.format_path(resolve_existing_path(project, name)) for name in names]
    # A leading - or ~ would be parsed as an option or a home directory.
    return [f"./{name}" if name.startswith(("-", "~")) else name for name in paths]


def _format_model_path(project: Project, name: str | None) -> list[str]:
    if not name:
        raise CalibrantError("No model is in use. Choose one under Results.", code="no_model")
    return _check_and_format_paths(project, [name])


def _iter_data_arguments(project: Project, source: Source) -> Iterator[str]:
    if not source.spectra:
        raise CalibrantError("There are no spectra yet. Add some.", code="no_spectra")
    yield from _check_and_format_paths(project, source.spectra)
    yield from _iter_read_option_arguments(project, source)


def _iter_read_option_arguments(project: Project, source: Source) -> Iterator[str]:
    options = get_read_options(project, source)
    files = {"references": source.references, "axis": source.reading.get("axis")}
    path_options = {
        name: _check_and_format_paths(project, [str(path)]) for name, path in files.items() if path
    }
    return _format_options(**(options | path_options))
