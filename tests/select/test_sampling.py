"""Selectors that sample subsets, compared with reference implementations on equal draws."""

from itertools import combinations
from math import floor, isqrt

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import mannwhitneyu

from calibrant import select
from calibrant.select.sampling import add_random_variables, draw_balanced_subsets
from tests.engine import reference
from tests.select.helpers import (
    get_selected_columns,
    get_spectral_columns,
    make_correlated_data,
    make_reference_scorer,
    to_column_sets,
)

X, y = make_correlated_data()
P = X.shape[1]
SCORER = make_reference_scorer(X, y)


def get_iteration_errors(selector):
    return selector.history_["iterations"]["rmsecv"]


def round_half_up(value):
    return floor(value + 0.5)


def draw_subset(rng, weights, draws):
    return set(rng.choice(P, draws, p=weights / weights.sum()).tolist())


def draw_balanced_column_sets(rng, count, column_counts):
    return to_column_sets(
        draw_balanced_subsets(rng, count, np.array([column_counts.get(j, 0) for j in range(P)]))
    )


@pytest.mark.parametrize("weighting", ["absolute", "signed"])
def test_boss_matches_reference(weighting):
    rng, weights, draws, path = np.random.default_rng(0), np.ones(P), P, []
    while draws > 1:
        subsets = sorted(
            (draw_subset(rng, weights, draws) for _ in range(20)),
            key=SCORER.compute_error,
        )
        path.append(subsets[0])
        B = np.array([SCORER.fit_coefficients(s, SCORER.select_components(s)) for s in subsets[:4]])
        B /= np.linalg.norm(B, axis=1, keepdims=True)
        weights = np.abs(B.sum(axis=0)) if weighting == "signed" else np.abs(B).sum(axis=0)
        draws = floor(np.mean([len(subset) for subset in subsets]))
    selector = select.BOSS(n_submodels=20, weighting=weighting, **SCORER.settings).fit(X, y)
    assert get_iteration_errors(selector) == pytest.approx([*map(SCORER.compute_error, path)])
    assert set(get_selected_columns(selector)) == min(path, key=SCORER.compute_error)


@pytest.mark.parametrize("deterministic", [False, True])
def test_cars_matches_reference(deterministic):
    scorer, rng, path = (
        make_reference_scorer(X, y, scale=True),
        np.random.default_rng(0),
        [set(range(P))],
    )
    rows = draw_balanced_subsets(rng, 20, np.full(10, 20 if deterministic else 16)).T
    for run in range(1, 10):
        weights = np.abs(scorer.fit_coefficients(path[-1], rows=rows[run - 1]))
        weights[np.argsort(-weights)[round_half_up(P * (2 / P) ** (run / 9)) :]] = 0
        path.append(set(np.flatnonzero(weights)) if deterministic else draw_subset(rng, weights, P))
    selector = select.CARS(n_runs=10, deterministic=deterministic, **scorer.settings).fit(X, y)
    assert get_iteration_errors(selector) == pytest.approx([*map(scorer.compute_error, path)])
    assert set(get_selected_columns(selector)) == min(path, key=scorer.compute_error)


@pytest.mark.slow
def test_iriv_matches_reference():
    scorer = make_reference_scorer(X, y, SCORER.select_components(range(P)))
    rng, retained, labels = np.random.default_rng(0), set(range(P)), {}
    while len(retained) >= 5:
        while (
            min(map(len, rows := draw_balanced_column_sets(rng, 10, dict.fromkeys(retained, 5))))
            < 2
        ):
            pass
        for j in retained:
            including = [scorer.compute_error(row | {j}) for row in rows]
            without = [scorer.compute_error(row - {j}) for row in rows]
            significant = mannwhitneyu(including, without).pvalue < 0.05
            if np.mean(without) >= np.mean(including):
                labels[j] = "strong" if significant else "weak"
            else:
                labels[j] = "interfering" if significant else "uninformative"
        previous, retained = retained, {j for j in retained if labels[j] in ("strong", "weak")}
        if retained == previous:
            break
    settings = {"n_submodels": 10, **SCORER.settings}
    assert set(get_selected_columns(select.IRIV(backward=False, **settings).fit(X, y))) == retained
    selector = select.IRIV(**settings).fit(X, y)
    assert selector.categories_.tolist() == [labels[j] for j in range(P)]
    assert set(get_selected_columns(selector)) == eliminate_backward(retained, scorer.compute_error)


def eliminate_backward(retained, error):
    smaller = min((retained - {j} for j in retained), key=error)
    return eliminate_backward(smaller, error) if error(smaller) <= error(retained) else retained


def test_iriv_backward_step_alone():
    expected = eliminate_backward(
        set(range(P)), make_reference_scorer(X, y, SCORER.select_components(range(P))).compute_error
    )
    assert len(expected) < P
    assert (
        set(get_selected_columns(select.IRIV(max_rounds=0, **SCORER.settings).fit(X, y)))
        == expected
    )


@pytest.mark.slow
def test_vissa_matches_reference():
    rng = np.random.default_rng(0)

    def run_round(retained):
        weights, previous = dict.fromkeys(retained, 0.5), np.inf
        while True:
            rows = draw_balanced_column_sets(
                rng, 20, {j: round_half_up(20 * w) for j, w in weights.items()}
            )
            best = sorted((row or retained for row in rows), key=SCORER.compute_error)[:4]
            weights = {j: np.mean([j in row for row in best]) for j in retained}
            mean = np.mean([SCORER.compute_error(row) for row in best])
            if mean >= previous:
                return best[0], mean
            previous = mean

    subset, mean = run_round(set(range(P)))
    while (next_round := run_round(subset))[1] < mean:
        subset, mean = next_round
    selector = select.VISSA(n_submodels=20, best_share=0.2, **SCORER.settings).fit(X, y)
    assert set(get_selected_columns(selector)) == subset


def test_vcpa_matches_reference():
    rng, retained, path = np.random.default_rng(0), list(range(P)), []
    for i, size in enumerate(np.linspace(isqrt(P), 5 / 2, 3), start=1):
        column_counts = np.isin(range(P), retained) * round_half_up(
            20 * round_half_up(size) / len(retained)
        )
        masks = draw_balanced_subsets(rng, 20, column_counts)
        short = masks.sum(axis=1) < 2
        missing, uniform = 2 - masks[short].sum(axis=1), rng.random((short.sum(), 2))
        masks[short] = add_random_variables(masks[short], column_counts > 0, missing, uniform)
        best = sorted(to_column_sets(masks), key=SCORER.compute_error)[:5]
        path.append(best[0])
        retained.sort(key=lambda j: (-sum(j in row for row in best), j))
        retained = retained[: round_half_up(P * (5 / P) ** (i / 3))]
    all_subsets = [set(subset) for size in range(1, 6) for subset in combinations(retained, size)]
    path.append(min(all_subsets, key=SCORER.compute_error))
    selector = select.VCPA(
        n_iterations=3, n_submodels=20, best_share=0.25, n_survivors=5, **SCORER.settings
    ).fit(X, y)
    assert get_iteration_errors(selector) == pytest.approx([*map(SCORER.compute_error, path)])
    assert set(get_selected_columns(selector)) == path[-1]


@pytest.mark.slow
@pytest.mark.parametrize("scale", [False, True])
def test_random_frog_matches_reference(scale):
    scorer, rng, steps = make_reference_scorer(X, y, scale=scale), np.random.default_rng(0), 120
    current, inclusion_counts = set(rng.permutation(P)[:2].tolist()), np.zeros(P)
    random_numbers = rng.standard_normal(steps), rng.random(steps), rng.random((steps, P))
    for normal, acceptance_draw, uniform in zip(*random_numbers, strict=True):
        size = min(max(round_half_up(len(current) + 0.3 * len(current) * normal), 2), P)
        candidates, outside = set(current), [j for j in range(P) if j not in current]
        for u in uniform[: min(max(3 * (size - len(current)), 0), len(outside))]:
            index = int(u * len(outside))
            candidates.add(outside[index])
            outside[index] = outside[-1]
            outside.pop()
        magnitudes = np.abs(scorer.fit_coefficients(candidates)) * (X.std(axis=0) if scale else 1)
        proposal = set(np.argsort(-magnitudes)[:size].tolist())
        old, new = scorer.compute_error(current), scorer.compute_error(proposal)
        if new < old or acceptance_draw < 0.1 * old / new:
            current = proposal
        inclusion_counts[list(current)] += 1
    selector = select.RandomFrog(n_steps=steps, **scorer.settings).fit(X, y)
    assert selector.history_["weights"]["weight"] == pytest.approx(inclusion_counts / steps)
    order = np.argsort(-inclusion_counts, kind="stable")
    prefixes = [set(order[:size]) for size in range(1, np.count_nonzero(inclusion_counts) + 1)]
    assert set(get_selected_columns(selector)) == min(prefixes, key=scorer.compute_error)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("regression", "path"), [("pls", reference.fit_pls_path), ("pcr", reference.fit_pcr_path)]
)
def test_genetic_algorithm_finds_the_best_of_all_window_sets(regression, path):
    scorer = make_reference_scorer(X, y, path=path, scale=True)
    windows = [{start, start + 1} for start in range(0, P, 2)]
    all_subsets = [
        set().union(*combination)
        for size in range(1, 7)
        for combination in combinations(windows, size)
    ]
    selector = select.GeneticAlgorithm(
        width=2, mutation=0.05, convergence=1, regression=regression, **scorer.settings
    ).fit(X, y)
    assert set(get_selected_columns(selector)) == min(all_subsets, key=scorer.compute_error)
    assert len(get_iteration_errors(selector)) == 101
    assert (np.diff(get_iteration_errors(selector)) <= 0).all()
    assert selector.n_scored_ <= len(all_subsets)


def test_genetic_algorithm_stops_once_it_has_converged():
    assert 1 < len(get_iteration_errors(select.GeneticAlgorithm().fit(X, y))) < 50


@pytest.mark.parametrize("width", [1, 3])
def test_pruning_reduces_selection_to_informative_variables(width):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(60, 150))
    signal = noise[:, [10, 70, 130]].sum(axis=1) + rng.normal(0, 0.05, 60)
    pruned, unpruned = (
        select.GeneticAlgorithm(width=width, n_generations=15, pruning=pruning).fit(noise, signal)
        for pruning in (1, 0)
    )
    assert {10, 70, 130} <= set(get_selected_columns(pruned))
    assert pruned.support_.sum() < unpruned.support_.sum()
    assert pruned.rmsecv_ < 0.07


def test_different_seeds_give_different_draws():
    first, second = (select.BOSS(n_submodels=20, random_state=seed).fit(X, y) for seed in (1, 2))
    assert get_iteration_errors(first)[0] != get_iteration_errors(second)[0]


@pytest.fixture(scope="module")
def corn(shared):
    table = pd.read_csv(shared / "data" / "corn_m5.csv")
    return get_spectral_columns(table), table["moisture"]


WATER_BANDS = [404, 504]  # 1908 and 2108 nm


@pytest.mark.slow
@pytest.mark.parametrize("weighting", ["absolute", "signed"])
def test_boss_finds_the_water_bands_of_corn(corn, weighting):
    X, y = (part.to_numpy() for part in corn)
    # The 60 Kennard-Stone rows in the order chosen, which breaks the ties in y between folds.
    distances = cdist(X, X)
    rows = list(np.unravel_index(distances.argmax(), distances.shape))
    while len(rows) < 60:
        rows.append(distances[rows].min(axis=0).argmax())
    for seed in range(3):
        selector = select.BOSS(weighting=weighting, random_state=seed).fit(X[rows], y[rows])
        # The last iteration has only the pair. An earlier one with its neighbours may score better.
        assert get_iteration_errors(selector)[-1] == pytest.approx(0.00029357, abs=1e-8)
        assert set(WATER_BANDS) <= set(get_selected_columns(selector))
        assert len(get_selected_columns(selector)) < 15


def test_deterministic_cars_on_corn(corn):
    selector = select.CARS(deterministic=True).fit(*corn)
    sizes = selector.history_["iterations"]["n_variables"].tolist()
    assert sizes[:5] + sizes[-5:] == [700, 621, 551, 489, 434, 3, 3, 3, 2, 2]
    assert get_iteration_errors(selector)[0] == pytest.approx(0.01939226, abs=1e-8)
    assert get_selected_columns(selector) == WATER_BANDS
    assert selector.rmsecv_ == pytest.approx(0.00029460, abs=1e-8)


@pytest.mark.slow
def test_cars_finds_the_water_bands_of_corn_in_most_runs(corn):
    runs = [get_selected_columns(select.CARS(random_state=seed).fit(*corn)) for seed in range(20)]
    assert runs.count(WATER_BANDS) > 10
    assert sum(set(WATER_BANDS) <= set(run) for run in runs) >= 18
