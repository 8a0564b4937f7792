"""Products in one table are not groups: holding one out would measure a different error."""

import numpy as np
import pytest

from calibrant import fit, read
from tests.assertions import get_codes
from tests.study.helpers import assert_same_results, make_dataset, make_study

pytestmark = pytest.mark.slow

STUDY = make_study([{"method": "PLS", "max_components": 20}])
PRODUCT = np.arange(10).repeat(16)


def make_products():
    """Return ten consecutive products, each with its own matrix spectrum and range of analyte."""
    rng = np.random.default_rng(0)
    bands = np.exp(-(((np.linspace(0, 1, 80) - rng.uniform(0, 1, (40, 1))) / 0.05) ** 2))
    amounts = rng.normal(size=(len(PRODUCT), 4))
    amounts[:, 0] += rng.normal(0, 3, 10)[PRODUCT]
    X = amounts @ bands[:4] + (rng.normal(0, 2, (10, 40)) @ bands)[PRODUCT]
    return X + rng.normal(0, 0.02, X.shape), 20 + amounts[:, 0] + rng.normal(0, 0.05, len(X))


X, Y = make_products()
TABLES = {
    "order": make_dataset(X, np.arange(1, len(Y) + 1), y=Y),
    "column": make_dataset(X, y=Y, product=[f"P{code}" for code in PRODUCT]),
    "IDs": make_dataset(X, [f"P{code}-{row % 16 + 1}" for row, code in enumerate(PRODUCT)], y=Y),
}


@pytest.mark.parametrize("encoding", TABLES)
def test_products_are_not_adopted_as_groups(encoding):
    result = fit(TABLES[encoding], "y", study=STUDY, jobs=1)
    assert result.target().cleaning_record.groups == []
    assert result.target().verdict.usable
    assert_same_results(result, fit(TABLES[encoding], "y", group="none", study=STUDY, jobs=1))


def test_the_error_on_an_unseen_product_is_reported():
    result = fit(TABLES["column"], "y", study=STUDY, jobs=1).target()
    assert result.summary.held_out_levels["product"]["rmse"] > 5 * result.scores["cv"]["rmse"]
    finding = result.verdict.findings[-1]
    assert (finding.code, finding.values["column"]) == ("unseen_level_error", "product")


@pytest.mark.parametrize(
    ("encoding", "source"),
    [("order", {"by": "rows"}), ("column", {"by": "column", "column": "product"})],
)
def test_unsupported_recorded_grouping_is_rejected_with_warning(encoding, source):
    expected = fit(TABLES[encoding], "y", study=STUDY, jobs=1)
    decision = expected.target().cleaning_record.model_dump(exclude_none=True) | {
        "groups": [source]
    }
    actual = fit(TABLES[encoding], "y", study=STUDY | {"decided": [decision]}, jobs=1)
    assert actual.target().cleaning_record.groups == []
    assert "recorded_groups_rejected" in get_codes(actual.target().verdict.findings)
    assert_same_results(actual, expected)


def test_large_lots_with_random_values_remain_groups():
    rng = np.random.default_rng(1)
    y = rng.normal(size=10)[PRODUCT] + rng.normal(0, 0.2, len(Y))
    result = fit(make_dataset(X, y=y, lot=PRODUCT), "y", study=STUDY, jobs=1).target()
    assert result.samples["group"].nunique() == 10
    assert not result.verdict.usable


def test_real_sets_in_one_table_are_not_adopted_as_groups(shared):
    names = {"gasoline": "octane", "beer": "extract", "corn_mp5": "oil", "tecator": "fat"}
    names |= {"biscuit_dough": "fat", "wheat_kernels": "protein", "manure_nir": "dry_matter"}
    names |= {"bioethanol_mash": "Glucose"}
    spectra, references = [], []
    for name, target in names.items():
        data = read(shared / "data" / f"{name}.csv").take(slice(30))
        channels = data.X[:, np.linspace(0, data.X.shape[1] - 1, 100).astype(int)]
        spectra.append(channels / channels.std())
        references.append(data.reference(target))
    data = make_dataset(np.vstack(spectra), y=np.concatenate(references))
    result = fit(data, "y", study=STUDY, keep_blunders=True, jobs=1).target()
    assert result.cleaning_record.groups == []
    assert result.scores["cv"]["r2"] > 0.7
