"""The candidates of a study's search blocks, grouped by the steps that they share."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from calibrant.data import CalibrantError, Floats
from calibrant.data.messages import Option
from calibrant.study.spec.schema import ALL, Study
from calibrant.study.spec.steps import Step
from calibrant.targets.base import Encoding, TargetType


@dataclass(frozen=True, eq=False)
class PreprocessingBranch:
    """The steps before the model, which are fitted once for all of ``models``."""

    pretreatment: tuple[Step, ...]
    selection: Step | None
    inner_cv: Step | None
    run: int
    encoding: Encoding
    models: tuple[Step, ...] = ()

    @cached_property
    def identity(self) -> str:
        steps = (*self.pretreatment, self.selection, self.inner_cv)
        return repr(([step and step.identity for step in steps], self.run, self.encoding))

    @property
    def steps(self) -> list[Step]:
        """The steps that transform the spectra, in order."""
        return [*self.pretreatment, *filter(None, [self.selection])]


# A branch, a model, and whether the study repeats the pair in several runs.
type _Entry = tuple[PreprocessingBranch, Step, bool]


@dataclass(frozen=True, eq=False)
class Candidate:
    """One combination of pretreatment, selection and model."""

    name: str
    method: str  # the name without the number of its run
    model: Step
    branch_index: int
    model_index: int  # the index of ``model`` in its branch's ``models``
    factors: dict[str, str | int]
    is_eligible: bool  # False for a baseline that the search does not list


@dataclass(frozen=True, eq=False)
class SearchSpace:
    """All candidates of one target, and their branches.

    The first candidate is the target type's baseline method on the whole, untreated spectrum. That
    method also runs on every pretreatment of the search, whether the search lists it or not.
    """

    branches: list[PreprocessingBranch]
    candidates: list[Candidate]

    @cached_property
    def names(self) -> list[str]:
        return [candidate.name for candidate in self.candidates]


def build_search_space(
    study: Study, target_type: TargetType, y: Floats, n_variables: int
) -> SearchSpace:
    """Return the distinct candidates that apply to the calibration references ``y``."""
    listed = list(_iter_combinations(study, target_type, y, n_variables))
    default_encoding = target_type.get_encoding(y)
    if not listed or default_encoding is None:
        raise CalibrantError(
            t"No search block of the study applies to a {target_type.name} with these references "
            t"and {len(y)} spectra of {n_variables} points. Check its models, its limits on size "
            t"and its transform.",
            code="no_applicable_search_block",
        )
    baseline = (
        PreprocessingBranch((), None, None, 1, default_encoding),
        Step.parse("model", target_type.baseline_method),
        False,
    )
    if study.data.weight:
        listed = [entry for entry in listed if entry[1].takes_weights]
        if not listed or not baseline[1].takes_weights:
            raise CalibrantError(
                t"No model of this study can weight the samples of '{target_type.target.name}': "
                t"only PLS, PCR, BandRidge and GaussianProcess can. Leave out {Option('weight')}.",
                code="weights_not_supported",
                option="weight",
            )
    listed_keys = {(branch.identity, model.identity) for branch, model, _ in listed}
    branches: list[PreprocessingBranch] = []
    branch_indices: dict[str, int] = {}
    candidates: dict[tuple[str, str], Candidate] = {}
    name_counts: Counter[str] = Counter()
    for branch, model, is_repeated in [
        baseline,
        *listed,
        *_list_missing_baselines(listed, baseline),
    ]:
        key = branch.identity, model.identity
        if key in candidates:
            continue
        branch_index = branch_indices.setdefault(branch.identity, len(branches))
        if branch_index == len(branches):
            branches.append(branch)
        models = branches[branch_index].models
        branches[branch_index] = replace(branches[branch_index], models=(*models, model))
        method = _format_candidate_name(branch, model, default_encoding)
        name = f"{method} [run {branch.run}]" if is_repeated else method
        name_counts[name] += 1
        suffix = f" #{name_counts[name]}" if name_counts[name] > 1 else ""
        factors = _get_factor_levels(branch, model)
        candidates[key] = Candidate(
            name + suffix,
            method + suffix,
            model,
            branch_index,
            len(models),
            factors,
            key in listed_keys,
        )
    return SearchSpace(branches, list(candidates.values()))


def _list_missing_baselines(listed: list[_Entry], untreated: _Entry) -> Iterator[_Entry]:
    """Yield the baseline method on each pretreatment for which the search does not list it."""
    empty_branch, baseline, _ = untreated

    def get_key(branch: PreprocessingBranch) -> tuple[str, ...]:
        return tuple(step.identity for step in branch.pretreatment)

    covered = {
        get_key(branch)
        for branch, model, _ in listed
        if model.method == baseline.method and branch.selection is None
    }
    for branch, _, _ in listed:
        if get_key(branch) not in covered:
            covered.add(get_key(branch))
            yield replace(empty_branch, pretreatment=branch.pretreatment), baseline, False


def _iter_combinations(
    study: Study, target_type: TargetType, y: Floats, n_variables: int
) -> Iterator[_Entry]:
    """Yield each branch and model of the search blocks that apply to the data."""
    for block in study.search:
        encoding = target_type.get_encoding(y, block.transform)
        if encoding is None or not block.is_within_limits(
            len(y), n_variables, target_type.n_outputs
        ):
            continue
        schemes: list[Step | None] = [*block.inner_cv] or [None]
        runs = range(1, block.runs + 1)
        for steps, selection, scheme, run, model in product(
            block.pretreatments, block.selections, schemes, runs, block.models
        ):
            branch = PreprocessingBranch(tuple(steps), selection, scheme, run, encoding)
            if all(step.supports_target_type(target_type.name) for step in (*branch.steps, model)):
                yield branch, model, block.runs > 1


def _format_candidate_name(
    branch: PreprocessingBranch, model: Step, default_encoding: Encoding
) -> str:
    qualifiers = [branch.inner_cv, branch.encoding != default_encoding and branch.encoding.label]
    steps = " + ".join(map(str, (*branch.steps, model)))
    return steps + "".join(f" [{qualifier}]" for qualifier in qualifiers if qualifier)


def _get_factor_levels(branch: PreprocessingBranch, model: Step) -> dict[str, str | int]:
    """Return the candidate's level of each factor that a search varies."""
    return {
        "pretreatment": " + ".join(map(str, branch.pretreatment)) or "none",
        "selection": str(branch.selection or ALL),
        "model": str(model),
        "inner_cv": str(branch.inner_cv or "default"),
        "run": branch.run,
    }
