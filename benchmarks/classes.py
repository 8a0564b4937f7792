"""Measure the accuracy, rejection rates and search time of default class and one-class models.

    python benchmarks/classes.py DATA_DIRECTORY PART [--only TEXT ...]

PART is accuracy, unseen, acceptance, specificity (requires the package ddsimca) or time.
DATA_DIRECTORY contains tasks.csv, with the columns file, target, group and genuine (the last two
may be empty), and the balanced accuracies of baselines in columns named tuned_*. Each file is a
tidy table whose ``set`` column is "cal" or "test". The output is a Markdown table.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from harness import print_header, print_row

import calibrant
from calibrant.split import index_samples


def fit_task(data, task, **options):
    return calibrant.fit(data, task.target, group=task.group or None, jobs=1, **options).target()


def get_groups(data, task):
    return index_samples(data.X, data.ids, data.labels(task.group) if task.group else None).group


def print_table(titles, rows):
    """Print ``rows`` of (name, *values), then the mean of each column."""
    print_header("Set", *titles)
    all_values = []
    for name, *values in rows:
        print_row(name, *(f"{value:.3f}" for value in values))
        all_values.append(values)
    print_row("**Mean**", *(f"{value:.3f}" for value in np.mean(all_values, axis=0)))


def measure_accuracy(datasets):
    """Print the test and cross-validated balanced accuracy, and that of the best baseline."""

    def generate_rows():
        for task, data in datasets:
            scores = fit_task(data, task, split="set").scores
            best_baseline = max(
                value for name, value in task._asdict().items() if name.startswith("tuned_")
            )
            cv, test = (scores[key]["balanced_accuracy"] for key in ("cv", "test"))
            yield (
                task.file,
                test,
                best_baseline,
                cv,
                abs(cv - test),
                scores["test"]["ok"],
                scores["test"]["none"],
            )

    print_table(["Test", "Best baseline", "cv", "Gap", "Test ok", "Test outlier"], generate_rows())


def measure_unseen_classes(datasets):
    """Exclude each class from training in turn, and print the outlier rates."""

    def generate_rows():
        for task, data in datasets:
            labels, is_calibration = data.labels(task.target), data.labels("set") == "cal"
            outlier_rates = []
            for label in sorted(set(labels)) if len(set(labels)) > 2 else ():
                model = fit_task(data.take(is_calibration & (labels != label)), task).model
                is_outlier = model.assess(data.X)["status"] == "outlier"
                outlier_rates.append(
                    [
                        is_outlier[labels == label].mean(),
                        is_outlier[~is_calibration & (labels != label)].mean(),
                    ]
                )
            if outlier_rates:
                unseen_rates, seen_rates = np.array(outlier_rates).T
                yield (
                    task.file,
                    unseen_rates.mean(),
                    unseen_rates.min(),
                    unseen_rates.max(),
                    seen_rates.mean(),
                )

    print_table(
        ["Unseen class: outlier", "Lowest", "Highest", "Known test samples: outlier"],
        generate_rows(),
    )


def measure_acceptance(datasets, draw_count=10):
    """Print the acceptance rate of one-class models, for each class with enough samples."""
    rng = np.random.default_rng(0)

    def compute_acceptance_rate(data, task, label, groups, group_count):
        is_training = np.isin(groups, rng.permutation(np.unique(groups))[:group_count])
        model = fit_task(data.take(is_training), task, genuine=label).model
        return (model.assess(data.X[~is_training])["status"] == "ok").mean()

    def generate_rows():
        for task, data in datasets:
            labels, groups = data.labels(task.target), get_groups(data, task)
            for group_count in (19, 30, 60):
                rates = [
                    compute_acceptance_rate(
                        data.take(in_class), task, label, groups[in_class], group_count
                    )
                    for label in sorted(set(labels))
                    if len(set(groups[in_class := labels == label])) >= group_count + 6
                    for _ in range(draw_count)
                ]
                if rates:
                    yield f"{task.file}, {group_count} samples", np.mean(rates)

    print_table(["New genuine samples accepted"], generate_rows())


def measure_specificity(datasets, draw_count=10):
    """Print the specificity of calibrant and ddsimca, with thresholds of equal sensitivity."""
    from ddsimca import ddsimca

    rng = np.random.default_rng(0)

    def evaluate_random_split(data, task, is_member, groups):
        member_groups = np.unique(groups[is_member])
        is_training = is_member & np.isin(
            groups, rng.permutation(member_groups)[: round(0.75 * len(member_groups))]
        )
        model, is_test_member = (
            fit_task(data.take(is_training), task, genuine=task.genuine).model,
            is_member & ~is_training,
        )
        distances = model.assess(data.X)["distance"].to_numpy()
        frame = pd.DataFrame(data.X)
        frame.insert(0, "class", task.genuine)
        peer_distances = ddsimca(frame[is_training], 15).predict(frame).F
        accepted_count = max(1, np.count_nonzero(distances[is_test_member] <= 1))
        specificities = [
            (values[~is_member] > np.sort(values[is_test_member])[accepted_count - 1]).mean()
            for values in (distances, *peer_distances.T)
        ]
        return (
            accepted_count / is_test_member.sum(),
            (distances[~is_member] > 1).mean(),
            *specificities,
        )

    def generate_rows():
        for task, data in datasets:
            if task.genuine:
                is_member, groups = data.labels(task.target) == task.genuine, get_groups(data, task)
                if len(set(groups[is_member])) > 3 and is_member.sum() > 25:
                    means = np.mean(
                        [
                            evaluate_random_split(data, task, is_member, groups)
                            for _ in range(draw_count)
                        ],
                        axis=0,
                    )
                    yield task.file, *means[:3], np.median(means[3:]), means[3:].max()

    titles = ["Sensitivity", "Specificity", "At that sensitivity: ours"]
    print_table(
        [*titles, "ddsimca, median of 1 to 15 components", "ddsimca, best in hindsight"],
        generate_rows(),
    )


def measure_search_time(datasets):
    """Print the CPU time of a classification search and of a regression search.

    The regression target is the class code plus noise, so that no two samples have the same value.
    """

    def measure_cpu_seconds(data, task):
        start = time.process_time()
        fit_task(data, task, split="set")
        return time.process_time() - start

    def generate_rows():
        for index, (task, data) in enumerate(datasets):
            codes, groups = pd.factorize(data.labels(task.target))[0], get_groups(data, task)
            y = codes + 0.2 * np.random.default_rng(0).normal(size=len(codes))[groups]
            regression_data = replace(data, columns=data.columns.assign(**{task.target: y}))
            if not index:
                measure_cpu_seconds(regression_data, task)  # Warm-up: compilation and imports.
            if codes.max() < 4:
                classification_seconds, regression_seconds = (
                    measure_cpu_seconds(data, task),
                    measure_cpu_seconds(regression_data, task),
                )
                yield (
                    task.file,
                    classification_seconds,
                    regression_seconds,
                    classification_seconds / regression_seconds,
                )

    print_table(["Class search, CPU s", "Quantity search, CPU s", "Ratio"], generate_rows())


if __name__ == "__main__":
    parts = {
        "accuracy": measure_accuracy,
        "unseen": measure_unseen_classes,
        "acceptance": measure_acceptance,
        "specificity": measure_specificity,
        "time": measure_search_time,
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--only", nargs="+", default=[""], metavar="TEXT", help="in a file's name")
    options = parser.parse_args()
    tasks = pd.read_csv(options.directory / "tasks.csv", keep_default_na=False).itertuples()
    selected_tasks = (task for task in tasks if any(text in task.file for text in options.only))
    parts[options.part](
        (task, calibrant.read(options.directory / task.file)) for task in selected_tasks
    )
