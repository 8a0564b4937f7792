"""Cases of ``benchmarks.breadth`` for pretreatments, selectors, models and splitters."""

from collections.abc import Iterator
from functools import partial
from importlib import import_module

import numpy as np
from scipy import interpolate, signal
from sklearn import model_selection
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import SVR

import calibrant
from benchmarks.breadth_case import Case, Prepare, Workload
from calibrant import classify, preprocess, regress, select, split
from calibrant.data.synthetic import simulate_mixtures

# At their published settings these estimators would dominate the run time.
_REDUCED_SETTINGS = {
    "IRIV": {"n_submodels": 20},
    "RandomFrog": {"n_steps": 1000},
    "VCPA": {"n_iterations": 10, "n_survivors": 10},
    "VISSA": {"n_submodels": 500, "max_iterations": 10, "max_rounds": 2},
    "VMDEnsemble": {"n_modes": 3},
}


def _create_chemotools_estimator(path: str, *args, **settings):
    """Instantiate the chemotools class at ``path`` ("module.Class"), importing it on demand."""
    module, name = path.split(".")
    return getattr(import_module(f"chemotools.{module}"), name)(*args, **settings)


def _make_transform_setup(factory, get_input=lambda workload: workload.data.X) -> Prepare:
    return lambda workload: partial(factory().fit_transform, get_input(workload))


def _make_fit_setup(factory) -> Prepare:
    return lambda workload: partial(factory().fit, workload.data.X, workload.y)


def _make_chemotools_case(
    name: str, factory, peer_path: str, get_input=lambda workload: workload.data.X, **settings
):
    prepare_peer = _make_transform_setup(
        partial(_create_chemotools_estimator, peer_path, **settings), get_input
    )
    return Case(name, _make_transform_setup(factory, get_input), "chemotools", prepare_peer)


def generate_pretreatment_cases() -> Iterator[Case]:

    first_derivative = partial(preprocess.SavitzkyGolay, 11, 2, 1)
    filter_settings = {"window_length": 11, "polyorder": 2, "deriv": 1}
    yield _make_chemotools_case("SNV", preprocess.SNV, "scatter.StandardNormalVariate")
    yield _make_chemotools_case(
        "SNV, frame",
        preprocess.SNV,
        "scatter.StandardNormalVariate",
        lambda workload: workload.data.spectra,
    )
    yield _make_chemotools_case("MSC", preprocess.MSC, "scatter.MultiplicativeScatterCorrection")
    yield _make_chemotools_case(
        "EMSC", preprocess.EMSC, "scatter.ExtendedMultiplicativeScatterCorrection"
    )
    yield _make_chemotools_case(
        "SavitzkyGolay", first_derivative, "derivative.SavitzkyGolay", **filter_settings
    )
    yield Case(
        "SavitzkyGolay",
        _make_transform_setup(first_derivative),
        "SciPy",
        lambda workload: partial(signal.savgol_filter, workload.data.X, **filter_settings),
    )
    yield Case(
        "SavitzkyGolay, uneven axis",
        _make_transform_setup(first_derivative, _convert_to_wavenumbers),
    )
    yield Case(
        "Detrend",
        _make_transform_setup(partial(preprocess.Detrend, 1)),
        "SciPy",
        lambda workload: partial(signal.detrend, workload.data.X),
    )
    yield _make_chemotools_case(
        "Baseline, asls", partial(preprocess.Baseline, "asls", 1e4), "baseline.AsLs", lam=1e4
    )
    # Match the stopping rules: the default tolerance of chemotools is 10 times calibrant's.
    matched_settings = {
        "lam": 1e4,
        "ratio": 1e-3,
        "nr_iterations": 50,
        "max_iter_after_warmstart": 50,
    }
    yield _make_chemotools_case(
        "Baseline, arpls",
        partial(preprocess.Baseline, "arpls", 1e4),
        "baseline.ArPls",
        **matched_settings,
    )
    yield _make_chemotools_case(
        "Absorbance",
        preprocess.Absorbance,
        "physics.IntensityConversion",
        lambda workload: 10**-workload.data.X,
        input_unit="transmittance",
        output_unit="absorbance",
    )
    crop = partial(preprocess.Crop, exclude=[0, 4])
    yield _make_chemotools_case("Crop", crop, "feature_selection.RangeCut", start=5)
    yield Case(
        "Normalise",
        _make_transform_setup(preprocess.Normalise),
        "scikit-learn",
        _make_transform_setup(Normalizer),
    )
    yield Case(
        "Autoscale",
        _make_transform_setup(preprocess.Autoscale),
        "scikit-learn",
        _make_transform_setup(StandardScaler),
    )
    yield Case(
        "Resample",
        _make_transform_setup(partial(preprocess.Resample, step=1.5)),
        "SciPy",
        _prepare_scipy_resampling,
    )
    yield Case("Splice", _make_transform_setup(preprocess.Splice))
    yield Case("EPO", _prepare_epo)
    prepare, prepare_peer = (
        _make_transform_setup(partial(factory, 10)) for factory in (calibrant.PCA, PCA)
    )
    yield Case("PCA, 10 components", prepare, "scikit-learn", prepare_peer)


def _prepare_epo(workload: Workload):
    scans = _simulate_replicates(workload)
    return lambda: preprocess.EPO().fit(scans.X, groups=scans.ids).transform(scans.X)


def _convert_to_wavenumbers(workload: Workload):
    return workload.data.spectra.set_axis(workload.data.axis.to("cm-1").labels, axis=1)


def _prepare_scipy_resampling(workload: Workload):
    positions, grid = np.arange(workload.n_variables), np.arange(0, workload.n_variables - 1, 1.5)
    return lambda: interpolate.make_interp_spline(positions, workload.data.X, k=1, axis=1)(grid)


def _generate_default_cases(package) -> Iterator[Case]:
    """Yield a case that fits each public estimator of ``package``."""
    for name in package.__all__:
        settings = _REDUCED_SETTINGS.get(name, {})
        label = ", ".join([name, *(f"{key}={value}" for key, value in settings.items())])
        yield Case(label, _make_fit_setup(partial(getattr(package, name), **settings)))


def generate_selector_cases() -> Iterator[Case]:
    yield from _generate_default_cases(select)
    for name, peer_name in (("VIP", "VIPSelector"), ("SelectivityRatio", "SRSelector")):
        prepare = _make_fit_setup(partial(getattr(select, name), n_components=5))
        yield Case(
            f"{name}, 5 components",
            prepare,
            "chemotools",
            partial(_prepare_chemotools_selector, peer_name),
        )


def _prepare_chemotools_selector(name: str, workload: Workload):
    def run():
        model = PLSRegression(5, scale=False).fit(workload.data.X, workload.y)
        return _create_chemotools_estimator(f"feature_selection.{name}", model).fit(workload.data.X)

    return run


def generate_regressor_cases() -> Iterator[Case]:
    yield from _generate_default_cases(regress)
    peer_pls = partial(PLSRegression, 10, scale=False)
    component_grid = {"n_components": range(1, 11)}
    factories = {
        "PLS, 10 components": (partial(regress.PLS, 10), peer_pls),
        "PLS, tuned to 10": (
            partial(regress.PLS, max_components=10),
            lambda: model_selection.GridSearchCV(peer_pls(), component_grid),
        ),
        "PCR, 10 components": (
            partial(regress.PCR, 10),
            lambda: make_pipeline(PCA(10), LinearRegression()),
        ),
        "MLR": (regress.MLR, LinearRegression),
        "LSSVR, fixed": (partial(regress.LSSVR, 100, 1), partial(KernelRidge, 0.01, kernel="rbf")),
    }
    for name, (factory, peer_factory) in factories.items():
        yield Case(name, _make_fit_setup(factory), "scikit-learn", _make_fit_setup(peer_factory))
    settings = {"C": 10, "gamma": 1, "epsilon": 0.1}
    yield Case(
        "SVR, fixed",
        _make_fit_setup(partial(regress.SVR, **settings)),
        "scikit-learn",
        lambda workload: partial(
            SVR(**settings).fit, workload.data.X, workload.y / workload.y.std(ddof=1)
        ),
    )


def _make_classifier_setup(factory) -> Prepare:
    def prepare(workload: Workload):
        grades = np.digitize(workload.y, np.quantile(workload.y, [1 / 3, 2 / 3]))
        return lambda: factory().fit(workload.data.X, grades).predict(workload.data.X)

    return prepare


def generate_classifier_cases() -> Iterator[Case]:
    peers = {"ShrinkageLDA": partial(LinearDiscriminantAnalysis, "lsqr", "auto")}
    for name in classify.__all__:
        peer = ("scikit-learn", _make_classifier_setup(peers[name])) if name in peers else ()
        yield Case(name, _make_classifier_setup(getattr(classify, name)), *peer)
    yield Case(
        "PCALDA, 10 components",
        _make_classifier_setup(partial(classify.PCALDA, n_components=10)),
        "scikit-learn",
        _make_classifier_setup(lambda: make_pipeline(PCA(10), LinearDiscriminantAnalysis())),
    )


def _make_split_setup(factory) -> Prepare:
    return lambda workload: (
        lambda: list(factory().split(workload.data.X, workload.y, np.arange(workload.n_samples)))
    )


def generate_split_cases() -> Iterator[Case]:
    peers = {
        "random": partial(model_selection.GroupKFold, shuffle=True, random_state=0),
        "contiguous": model_selection.GroupKFold,
        "leave_one_out": model_selection.LeaveOneGroupOut,
        "monte_carlo": partial(model_selection.GroupShuffleSplit, 50, test_size=0.25),
    }
    for name, factory in (split.FOLD_SCHEMES | split.SPLITTERS).items():
        peer = ("scikit-learn", _make_split_setup(peers[name])) if name in peers else ()
        yield Case(factory.__name__, _make_split_setup(factory), *peer)
    yield Case("RepeatedFolds", _make_split_setup(split.RepeatedFolds))
    yield Case("find_replicates", _prepare_find_replicates)
    yield Case(
        "average_replicates",
        lambda workload: partial(split.average_replicates, _simulate_replicates(workload)),
    )


def _simulate_replicates(workload: Workload):
    return simulate_mixtures(workload.n_samples // 2, workload.n_variables, n_scans=2)


def _prepare_find_replicates(workload: Workload):
    data = _simulate_replicates(workload)
    return partial(split.find_replicates, data.X, data.reference("analyte"))
