"""Base classes of the pretreatments, selectors and models, which are scikit-learn estimators."""

from calibrant.base.estimator import Estimator, Transformer
from calibrant.base.model import Model, Regressor, Setting, Tuning, WeightedRegressor
from calibrant.base.training_data import CV, Training

__all__ = [
    "CV",
    "Estimator",
    "Model",
    "Regressor",
    "Setting",
    "Training",
    "Transformer",
    "Tuning",
    "WeightedRegressor",
]
