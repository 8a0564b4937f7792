import numpy as np
import pytest
from numpy.testing import assert_allclose

import calibrant
from calibrant.preprocess import EPO
from tests.assertions import warns_code
from tests.study.helpers import make_dataset, make_mixtures, make_study

X, Y = make_mixtures(30)
TEMPERATURE_EFFECT = np.exp(-(((np.linspace(0, 1, 30) - 0.2) / 0.05) ** 2))


def test_epo_projects_out_differences_between_conditions():
    differences = np.random.default_rng(0).normal(size=(5, 30))
    model = EPO(3).fit(np.vstack([X[:5], X[:5] + differences]), groups=np.tile(range(5), 2))
    V = np.linalg.svd(differences)[2][:3].T
    assert_allclose(model.transform(X), X @ (np.eye(30) - V @ V.T), atol=1e-10)


@pytest.mark.slow
def test_study_fits_epo_on_scans_with_equal_ids():
    rows = np.r_[:30, :8]
    scans = np.vstack([X, X[:8] + 0.05 * TEMPERATURE_EFFECT])
    data = make_dataset(scans, [f"s{row}" for row in rows], y=Y[rows])
    settings = make_study(pretreatments=[[{"method": "EPO", "n_components": 1}]])
    model = calibrant.fit(data, "y", study=settings, jobs=1).model.target()
    assert_allclose(model.predict(X + 3 * TEMPERATURE_EFFECT), model.predict(X), atol=1e-8)


def test_epo_without_repeated_scans_warns_and_is_identity():
    with warns_code("epo_rank_deficient", rank=0, n_components=2):
        assert_allclose(EPO().fit_transform(X), X)
