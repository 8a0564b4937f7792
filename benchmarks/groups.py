"""Measure the detection of undeclared groups: false positives, misses, and the effect on RMSECV.

    python benchmarks/groups.py DATA_DIRECTORY CLASS_DATA_DIRECTORY [PART ...] [--draws N]

Each directory contains tasks.csv (file, target, group) and the tables that it lists. The parts are
``rates`` and ``ablation``, which run only the detector, and ``fits``, which runs the quick preset.
"""

import argparse
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

import calibrant
from calibrant.data import Rows
from calibrant.quality.group_detection import GroupDetector
from calibrant.quality.group_thresholds import GroupThresholds
from calibrant.split import encode_groups, index_samples, merge_groups
from calibrant.split.class_samples import adjust_index_for_classes

# These rows are grouped by week, which milk_protein.csv covers.
SKIPPED_FILES = ("milk_lactose.csv",)
ENCODINGS = ("column", "IDs", "order")
# For each threshold, a value that disables its rule.
DISABLED_THRESHOLDS = {
    "min_group_count": 2,
    "max_group_fraction": 1,
    "min_groups_per_class": 0,
    "max_spectra_p_value": 2,
    "min_reference_icc": 2,
    "min_error_icc": 2,
    "min_product_icc": -2,
    "min_within_product_z_score": -np.inf,
    "min_product_error_ratio": 0,
    "min_tie_fraction": 1e-9,
    "max_run_length_ratio": np.inf,
    "max_step_ratio": np.inf,
    "max_run_length": np.inf,
    "min_fraction_in_runs": 0,
    "min_sorted_spectra_icc": -2,
    "min_run_reference_icc": 2,
    "min_run_error_icc": -2,
}


@dataclass(frozen=True)
class Table:
    name: str
    X: np.ndarray
    y: np.ndarray
    labels: np.ndarray | None = None  # a code for each row's group or product
    is_classification: bool = False

    def take(self, rows):
        labels = None if self.labels is None else encode_groups(self.labels[rows])
        return replace(self, X=self.X[rows], y=self.y[rows], labels=labels)


@dataclass(frozen=True)
class Case:
    """An input of the detector. ``true_groups`` is None if it should detect no groups."""

    family: str
    encoding: str
    name: str
    detector: GroupDetector
    true_groups: np.ndarray | None

    def is_correct(self, detector):
        """Return whether ``detector`` finds the expected groups, or none if none are expected.

        A detection needs a recall of 80% and a precision of 50% over the pairs of rows in one
        group.
        """
        sources = detector.detect_groups()
        if self.true_groups is None:
            return not sources
        groups = merge_groups(detector.rows.index.group, *map(detector.get_codes, sources))
        true_groups = merge_groups(detector.rows.index.group, self.true_groups)
        shared_pair_count = count_pairs(groups * len(groups) + true_groups)
        return shared_pair_count >= max(0.8 * count_pairs(true_groups), 0.5 * count_pairs(groups))


def count_pairs(codes):
    """Return the number of ordered pairs of rows with equal ``codes``."""
    sizes = np.unique(codes, return_counts=True)[1]
    return sizes @ (sizes - 1)


def read_tables(directory, is_classification):
    for task in pd.read_csv(directory / "tasks.csv", keep_default_na=False).itertuples():
        if task.file in SKIPPED_FILES:
            continue
        data = calibrant.read(directory / task.file)
        if is_classification:
            y = encode_groups(data.labels(task.target)).astype(float)
        else:
            y = data.reference(task.target)
        labels = encode_groups(data.labels(task.group)) if task.group else None
        yield Table(task.file, data.X, y, labels, is_classification).take(np.isfinite(y))


def build_ids_and_label_columns(table, encoding):
    """Return (IDs, columns) that expose ``table.labels`` only through ``encoding``."""
    ids = np.arange(1, len(table.y) + 1).astype(str).astype(object)
    if encoding not in ("column", "IDs"):
        return ids, {}
    names = "L" + pd.Series(table.labels).astype(str)
    if encoding == "column":
        return ids, {"label": names.to_numpy(object)}
    return (names + "_" + (names.groupby(names).cumcount() + 1).astype(str)).to_numpy(object), {}


def make_case(family, table, encoding, is_grouped, rng):
    if encoding in ("column", "IDs", "shuffled"):
        table = table.take(rng.permutation(len(table.y)))
    ids, columns = build_ids_and_label_columns(table, encoding)
    index = index_samples(table.X, ids, None, None if table.is_classification else table.y)
    if table.is_classification:
        index = adjust_index_for_classes(table.X, index, None, table.y)
    rows, file_order = Rows(table.X, table.y, index), np.arange(len(ids))
    detector = GroupDetector(rows, columns, table.is_classification, file_order)
    return Case(family, encoding, table.name, detector, table.labels if is_grouped else None)


def draw_window(table, row_count, rng):
    start = rng.integers(max(len(table.y) - row_count, 0) + 1)
    return table.take(slice(start, start + row_count))


def stack_products(tables, product_count, sample_count, rng):
    """Return consecutive rows of several real sets, resampled to a common axis and intensity."""
    parts, keeps_units = [], rng.random() < 0.5
    for index in rng.permutation(len(tables))[:product_count]:
        part = draw_window(tables[index], rng.integers(*sample_count), rng)
        X = part.X[:, np.linspace(0, part.X.shape[1] - 1, 100).round().astype(int)]
        standardized = (part.y - part.y.mean()) / part.y.std()
        y = part.y if keeps_units else standardized + rng.uniform(5, 15)
        parts.append((X / X.std(), y, np.full(len(y), len(parts))))
    return Table("real products", *map(np.concatenate, zip(*parts, strict=True)))


def simulate_levels(
    rng, level_count, level_size, between_std, within_std, signature_std, reference_std=0.05
):
    """Return mixtures in consecutive levels that differ in mean and in spectral signature.

    ``between_std`` and ``within_std`` are the analyte's standard deviations between and within
    levels.
    """
    labels = np.arange(level_count).repeat(level_size)
    position = np.linspace(0, 1, 80)
    bands = np.exp(-(((position - rng.uniform(0, 1, (40, 1))) / 0.05) ** 2))
    concentrations = rng.normal(size=(len(labels), 5))
    concentrations[:, 0] = (
        within_std * concentrations[:, 0] + rng.normal(0, between_std, level_count)[labels]
    )
    signatures = rng.normal(0, signature_std, (level_count, 40)) @ bands
    X = 10 * position + concentrations @ bands[:5] + signatures[labels]
    X += rng.normal(0, 0.02, X.shape)
    return Table(
        "simulated", X, 20 + concentrations[:, 0] + rng.normal(0, reference_std, len(X)), labels
    )


def generate_independent_cases(tables, draw_count, rng):
    for table in tables:
        family = "independent classes" if table.is_classification else "independent samples"
        for _ in range(draw_count):
            window = draw_window(table, rng.integers(40, 151), rng)
            subset = table.take(rng.permutation(len(table.y))[: len(window.y)])
            yield make_case(family, window, "order", False, rng)
            labels = rng.integers(rng.integers(8, 30), size=len(subset.y))
            yield make_case(family, replace(subset, labels=labels), "column", False, rng)
            subset = subset.take(np.argsort(subset.y, kind="stable"))
            if not table.is_classification:
                step = np.ptp(subset.y) / 30
                subset = replace(subset, y=(subset.y / step).round() * step)
                slices = replace(subset, labels=np.arange(len(subset.y)) * 10 // len(subset.y))
                yield make_case("slices of the range", slices, "column", False, rng)
            yield make_case(family, subset, "sorted", False, rng)


def generate_product_cases(tables, draw_count, rng):
    regression_tables = [table for table in tables if not table.is_classification]
    for _ in range(3 * draw_count):
        families = {
            "2 to 5 real products": stack_products(
                regression_tables, rng.integers(2, 6), (20, 150), rng
            ),
            "8 to 11 real products": stack_products(
                regression_tables, rng.integers(8, 12), (12, 50), rng
            ),
            "simulated products": simulate_levels(
                rng, rng.integers(8, 16), rng.integers(10, 30), rng.choice([0, 3, 10]), 1, 2
            ),
        }
        for family, table in families.items():
            for encoding in ENCODINGS:
                yield make_case(family, table, encoding, False, rng)
        products = families["simulated products"]
        classes = replace(products, y=products.labels % 3.0, is_classification=True)
        yield make_case("products in three classes", classes, "order", False, rng)
        classes = replace(classes, y=np.where(products.labels == 0, 2.0, products.labels % 2))
        yield make_case("a class with one lot", classes, "column", False, rng)
        lots = simulate_levels(rng, 30, 4, 1, 0.05, 1)
        labels = np.where(lots.labels < 18, 0, lots.labels)
        yield make_case(
            "one lot with most rows", replace(lots, labels=labels), "column", False, rng
        )


def generate_grouped_cases(tables, draw_count, rng):
    for table in tables:
        are_consecutive = np.count_nonzero(np.diff(table.labels)) < 2 * table.labels.max()
        family = "replicates of classes" if table.is_classification else "replicates"
        group_count = table.labels.max() + 1
        for _ in range(max(draw_count // 2, 1)):
            selected = rng.permutation(group_count)[: rng.integers(20, 51)]
            subset = table.take(np.isin(table.labels, selected))
            variants = {family: subset}
            if table.name == "milk_protein.csv":
                variants = {"weeks of milk": table.take(rng.random(len(table.y)) < 0.5)}
            elif not table.is_classification:
                random_values = rng.normal(size=group_count)[subset.labels]
                noisy = (random_values + rng.normal(0, 0.05, len(subset.y))).round(2)
                variants["random value by lot"] = replace(subset, y=noisy)
            for name, variant in variants.items():
                has_runs = are_consecutive and name != "weeks of milk"
                for encoding in ENCODINGS if has_runs else ENCODINGS[:2]:
                    yield make_case(name, variant, encoding, True, rng)
    for _ in range(3 * draw_count):
        lots = simulate_levels(rng, rng.integers(10, 20), 12, 0, 1, 1)
        y = rng.normal(size=20)[lots.labels] + rng.normal(0, 0.2, len(lots.y))
        families = {
            "large lots, random value": replace(lots, y=y),
            "days with drift": simulate_levels(rng, rng.integers(8, 14), 15, 0, 1, 0.15),
        }
        batches = simulate_levels(rng, rng.integers(20, 30), 8, 2, 1, 0.05)
        bias = rng.normal(0, 0.2, 30)[batches.labels] + rng.normal(0, 0.2, len(batches.y))
        families["batches with a bias"] = replace(batches, y=batches.y + bias)
        for family, table in families.items():
            yield make_case(family, table, "column", True, rng)
        days = families["days with drift"]
        yield make_case("four days", days.take(days.labels < 4), "column", False, rng)
        lots = simulate_levels(rng, 24, rng.integers(3, 7), 1, 0.05, 0.5)
        y = np.where(lots.labels < 8, 0, rng.uniform(1, 5, 24)[lots.labels])
        yield make_case("replicates after blanks", replace(lots, y=y), "order", True, rng)
        y = rng.integers(2, size=24).astype(float)[lots.labels]
        classes = replace(lots, y=y, is_classification=True)
        yield make_case("random class by lot", classes, "order", True, rng)
        repacks = simulate_levels(rng, 30, 4, 2, 0.5, 0.02)
        means = pd.Series(repacks.y).groupby(repacks.labels).transform("mean").to_numpy()
        for encoding in ("column", "order"):
            yield make_case("repacked samples", replace(repacks, y=means), encoding, True, rng)


def generate_cases(tables, draw_count, seed):
    rng = np.random.default_rng(seed)
    independent = [table for table in tables if table.labels is None]
    grouped = [table for table in tables if table.labels is not None]
    yield from generate_independent_cases(independent, draw_count, rng)
    yield from generate_product_cases(independent, draw_count, rng)
    yield from generate_grouped_cases(grouped, draw_count, rng)


def tabulate_outcomes(cases, outcomes):
    table = pd.DataFrame(
        {
            "expected": ["none" if case.true_groups is None else "groups" for case in cases],
            "family": [case.family for case in cases],
            "encoding": [case.encoding for case in cases],
            "wrong": np.logical_not(outcomes),
        }
    )
    return table.groupby(["expected", "family", "encoding"])["wrong"].agg(wrong="sum", of="size")


def print_detection_errors(tables, options):
    """Count the errors: false positives where no groups are expected, and misses elsewhere."""
    cases = list(generate_cases(tables, options.draws, options.seed))
    print(tabulate_outcomes(cases, [case.is_correct(case.detector) for case in cases]).to_string())


def print_ablation(tables, options):
    """Count, for each threshold, the correct cases that fail when it is disabled."""
    cases = generate_cases(tables, options.draws, options.seed)
    counts = {name: Counter() for name in DISABLED_THRESHOLDS}
    for case in (case for case in cases if case.is_correct(case.detector)):
        for name, value in DISABLED_THRESHOLDS.items():
            detector = replace(case.detector, thresholds=GroupThresholds(**{name: value}))
            vars(detector)["surrogate"] = case.detector.surrogate  # shares the cached PCA
            if not case.is_correct(detector):
                counts[name][case.family] += 1
    for name, families in counts.items():
        print(f"{name}: {dict(families)}")


def fit_table(table, encoding, **options):
    ids, columns = build_ids_and_label_columns(table, encoding)
    axis = calibrant.Axis(np.arange(1.0, table.X.shape[1] + 1))
    data = calibrant.Dataset(table.X, axis, ids, pd.DataFrame({"y": table.y, **columns}))
    return calibrant.fit(data, "y", preset="quick", jobs=1, **options).target()


def print_detected_group_rmsecv_ratios(tables, options):
    """Print RMSECV with detected groups over that with declared groups (products: with none)."""
    regression_tables = [table for table in tables if not table.is_classification]
    for table in regression_tables:
        if table.name.startswith(("olive", "soya", "fish", "broth")):
            declared_rmse = fit_table(table, "column", group="label").scores["cv"]["rmse"]
            print_ratios(table, declared_rmse)
    independent = [table for table in regression_tables if table.labels is None]
    products = stack_products(independent, 9, (20, 40), np.random.default_rng(options.seed))
    print_ratios(products, fit_table(products, "order", group="none").scores["cv"]["rmse"])


def print_ratios(table, expected_rmse):
    ratios = [
        f"{encoding} {fit_table(table, encoding).scores['cv']['rmse'] / expected_rmse:.2f}"
        for encoding in ENCODINGS
    ]
    print(f"{table.name}: {', '.join(ratios)}", flush=True)


PARTS = {
    "rates": print_detection_errors,
    "ablation": print_ablation,
    "fits": print_detected_group_rmsecv_ratios,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("class_data_directory", type=Path)
    parser.add_argument("parts", nargs="*", choices=PARTS)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--seed", type=int, default=2)
    options = parser.parse_args()
    tables = [
        *read_tables(options.data_directory, is_classification=False),
        *read_tables(options.class_data_directory, is_classification=True),
    ]
    for name in options.parts or PARTS:
        print(f"\n{PARTS[name].__doc__}")
        PARTS[name](tables, options)
