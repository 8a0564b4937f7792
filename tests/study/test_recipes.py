"""The built-in recipes, on data small enough to run all their steps."""

import numpy as np
import pytest

from calibrant import fit, load
from calibrant.study.spec.files import load_study
from tests.study.helpers import make_dataset, make_mixtures

pytestmark = pytest.mark.slow

REDUCED_SETTINGS = {
    "n_submodels": 30,
    "n_resamples": 30,
    "n_runs": 8,
    "n_generations": 3,
    "max_modes": 2,
}


def load_reduced_recipe(name):
    """Return the recipe ``name`` with all of its steps, but fewer draws, runs and folds."""
    recipe = load_study(name).model_dump(exclude_none=True)
    recipe["validation"]["max_folds"] = 3
    for block in recipe["search"]:
        block["runs"] = min(block["runs"], 2)
        for step in (*block["selections"], *block["models"]):
            if step != "all":
                step.update({key: value for key, value in REDUCED_SETTINGS.items() if key in step})
    return recipe


@pytest.mark.parametrize("name", ["flax", "olive", "adulterants", "tomatine"])
def test_a_recipe_runs_and_its_model_predicts(tmp_path, name):
    X, y = make_mixtures(30, 20)
    data = make_dataset(X, y=y)
    follow_paper = name != "tomatine"
    target = fit(
        data, "y", study=load_reduced_recipe(name), follow_paper=follow_paper, jobs=1, out=tmp_path
    ).target()
    assert set(target.candidates["error"]) == {""}
    assert ("paper" in target.scores) == follow_paper
    predicted = load(tmp_path / "model.calibrant").predict(data)["predicted"]
    assert np.corrcoef(predicted, y)[0, 1] > 0.9


def test_margarine_compares_modes_schemes_and_methods():
    X, y = make_mixtures(14, 54)
    roles = ["cal"] * 10 + ["test"] * 4
    modes = {
        "a": make_dataset(X, y=y, set=roles),
        "b": make_dataset(X[1:, ::2], y=y[1:], set=roles[1:]),
    }
    result = fit(
        inputs=modes, target="y", split="set", study=load_reduced_recipe("margarine"), jobs=1
    )
    for target in result.targets:
        searched = target.candidates[~target.candidates["baseline"]]
        assert len(searched) == 3 * 4 * 3
        assert set(searched["error"]) == {""}
        assert searched.loc[searched["weight"] == 1, "srd"].item() == searched["srd"].min()
        assert set(target.rankings) == {"cv", "test", "both"}
    terms = result.anovas["SRD (%) by Mode × Regression × Selection"].terms
    assert terms["df"].tolist() == [1, 2, 3, 2, 3, 6, 6]
    assert result.anovas["Q² by CV scheme × Regression"].df == 2 * 36 - 9


def test_tuning_on_test_set_inflates_score_of_shuffled_references():
    X, y = make_mixtures(24, 150)
    shuffles = {f"y{seed}": np.random.default_rng(seed).permutation(y) for seed in range(3)}
    data = make_dataset(X, **shuffles)
    result = fit(data, list(shuffles), study="flax", follow_paper=True, jobs=1)
    paper, test, cv = (
        np.mean([target.scores[name]["r2"] for target in result.targets])
        for name in ("paper", "test", "cv")
    )
    assert paper > 0.5
    assert max(test, cv) < 0.1
    assert "not independent" in result.target().summary.paper_note
    assert result.to_summary()["targets"]["y0"]["paper"]["independent"] is False
