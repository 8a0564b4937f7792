import numpy as np
from numpy.testing import assert_allclose

from calibrant.ops import vmd
from calibrant.regress import LSSVR, VMDEnsemble
from tests.assertions import raises_code
from tests.regress.helpers import make_nonlinear_data


def test_ensemble_weights_lssvr_per_mode_by_inverse_fourth_power_of_rmsecv():
    (X, y), (X_new, _) = make_nonlinear_data(30, 41), make_nonlinear_data(10, 41, seed=1)
    modes, new_modes = vmd(X, n_modes=3), vmd(X_new, n_modes=3)
    members = [LSSVR().fit(modes[:, k], y, groups=np.arange(30)) for k in range(3)]
    weights = np.array([member.rmsecv_ for member in members]) ** -4.0
    predictions = [member.predict(new_modes[:, k]) for k, member in enumerate(members)]
    model = VMDEnsemble(3).fit(X, y, groups=np.arange(30))
    assert_allclose(model.history_["mode_weights"]["weight"], weights / weights.sum(), rtol=1e-5)
    assert_allclose(model.predict(X_new), np.average(predictions, axis=0, weights=weights))


def test_selects_mode_count_of_lowest_rmsecv_and_best_params_reproduce_fit():
    X, y = make_nonlinear_data(30, 41)
    model = VMDEnsemble(max_modes=3).fit(X, y)
    errors = [VMDEnsemble(count).fit(X, y).rmsecv_ for count in (1, 2, 3)]
    assert_allclose(model.history_["mode_counts"]["rmsecv"], errors)
    assert model.best_params_["n_modes"] == 1 + np.argmin(errors)
    assert_allclose(VMDEnsemble(**model.best_params_).fit(X, y).predict(X), model.predict(X))


def test_per_mode_parameter_needs_one_value_per_mode():
    with raises_code("mode_count_mismatch", name="widths", n_modes=3):
        VMDEnsemble(3, widths=[1.0]).fit(*make_nonlinear_data())
