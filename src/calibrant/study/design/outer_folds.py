"""The outer folds: the training and validation rows of each fit."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from calibrant.data import Bools, CalibrantError, Floats, Ints, SampleIndex
from calibrant.evaluate.screens import ScreenResult
from calibrant.split import find_first_rows
from calibrant.study.design.seeds import derive_seed
from calibrant.study.design.target_dataset import TargetDataset
from calibrant.study.spec.schema import Study, ValidationSettings
from calibrant.study.spec.steps import Step

# Above this many rows, a model of 80% of them is about as good as a model of all.
_LARGE_ROW_COUNT, _MAX_FOLDS_IF_LARGE = 300, 5


@dataclass(frozen=True, eq=False)
class Fold:
    """Training and validation rows, as indices into the input's spectra.

    ``y`` and ``index`` cover the training rows only, so a task cannot see a validation reference.
    """

    name: str
    train: Ints
    y: Floats
    index: SampleIndex
    validation: Ints


@dataclass(frozen=True, eq=False)
class FoldSet:
    """The folds of one complete validation, on the true references or on a permutation of them."""

    y: Floats
    labels: Ints  # repeats x calibration rows: the fold that holds each row out
    folds: dict[tuple[int, ...], Fold]  # (repeat, fold), or (repeat, fold, fold) when nested


def get_fold_and_repeat_counts(
    target_data: TargetDataset, validation: ValidationSettings
) -> tuple[int, int]:
    """Return the number of outer folds and the number of repeats."""
    n_groups = target_data.n_groups
    if validation.scheme == "leave_one_out":
        n_folds = n_groups
    else:
        fold_limit = _MAX_FOLDS_IF_LARGE if target_data.n_cal > _LARGE_ROW_COUNT else n_groups
        n_folds = validation.folds or min(validation.max_folds, fold_limit, n_groups)
    source, target = target_data.input.data.source, target_data.target
    context = t"{source} has {n_groups} independent samples for '{target}'"
    if n_folds > n_groups:
        raise CalibrantError(
            t"{context}, too few for {n_folds} folds. Ask for {n_groups} or fewer.",
            code="too_many_folds",
        )
    if validation.nested and (n_folds < 3 or n_groups < 4):
        raise CalibrantError(
            t"{context} in {n_folds} folds, but a nested search needs 4 samples and 3 folds. "
            t"Use the standard preset, or more folds.",
            code="too_few_folds_for_nesting",
        )
    return n_folds, validation.repeats if n_folds < n_groups <= validation.repeat_up_to else 1


def build_fold_set(target_data: TargetDataset, study: Study, permutation: int) -> FoldSet:
    """Build the folds for the permutation number ``permutation``; 0 means the true references."""
    y, index = target_data.calibration.y, target_data.calibration.index
    if permutation:
        rng = np.random.default_rng(derive_seed(study.seed, "permutation", permutation))
        y = rng.permutation(y[find_first_rows(index.sample)])[index.sample]
    n_folds, n_repeats = get_fold_and_repeat_counts(target_data, study.validation)
    scheme = Step.parse("fold scheme", study.validation.scheme)
    labels = np.empty((n_repeats, len(y)), np.intp)
    for repeat in range(n_repeats):
        is_deterministic = repeat == 0 and scheme.method == "sorted"
        seed = None if is_deterministic else derive_seed(study.seed, "folds", repeat)
        splitter = scheme.build(n_splits=n_folds, random_state=seed)
        for fold, (_, validation) in enumerate(
            splitter.split(None, target_data.target_type.get_strata(y), index.group)
        ):
            labels[repeat, validation] = fold
    held_out_folds: list[tuple[int, ...]] = [(fold,) for fold in range(n_folds)]
    if study.validation.nested:
        # The other outer folds serve as the inner ones, so one fit serves both folds of a pair.
        held_out_folds += combinations(range(n_folds), 2)
    folds = {}
    for repeat in range(n_repeats):
        for fold_numbers in held_out_folds:
            validation = np.isin(labels[repeat], fold_numbers)
            name = f"{permutation}/{repeat}/{fold_numbers}"
            folds[repeat, *fold_numbers] = make_fold(
                target_data, study, name, y, ~validation, np.flatnonzero(validation)
            )
    return FoldSet(y, labels, folds)


def build_final_fold(target_data: TargetDataset, study: Study) -> Fold:
    """Return the fold that trains on all calibration rows and predicts every row."""
    training_mask, all_rows = np.ones(target_data.n_cal, bool), np.arange(len(target_data.rows))
    return make_fold(
        target_data, study, "final", target_data.calibration.y, training_mask, all_rows
    )


def run_outlier_screens(
    target_data: TargetDataset, study: Study, y: Floats, rows: Ints
) -> dict[str, ScreenResult]:
    """Run the study's outlier screens on ``rows``. They evaluate samples, not whole groups."""
    return {
        str(step): step.factory(
            target_data.X[rows], y[rows], target_data.index.take(rows).sample, **step.settings
        )
        for step in study.data.screens
    }


def make_fold(
    target_data: TargetDataset,
    study: Study,
    name: str,
    y: Floats,
    training_mask: Bools,
    validation_rows: Ints,
) -> Fold:
    """Return a fold whose training rows have passed the screens.

    A screen is fitted like any other step: it removes training rows, never validation rows.
    """
    train = np.flatnonzero(training_mask & target_data.target_type.get_training_mask(y))
    if screens := run_outlier_screens(target_data, study, y, train):
        train = train[~np.any([screen.flagged for screen in screens.values()], axis=0)]
    y_train = target_data.impute_training_references(y, train)
    return Fold(
        name,
        target_data.rows[train],
        y_train,
        target_data.index.take(train),
        target_data.rows[validation_rows],
    )
