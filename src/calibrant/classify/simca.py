"""One-class models on a PCA of the class: DD-SIMCA and classic SIMCA."""

from dataclasses import KW_ONLY
from typing import ClassVar, Literal

import numpy as np
from scipy.special import bdtrc, chdtri, fdtri, ndtri

from calibrant.base import CV, Training
from calibrant.base.classifier import OneClassModel
from calibrant.base.parameters import parameters, within
from calibrant.classify.acceptance_limits import (
    ScaledChiSquare,
    compute_distance_limit,
    make_limit_splits,
    warn_if_few_samples,
)
from calibrant.classify.batched_cv import (
    FoldBatch,
    GramOperator,
    compute_pca_scores,
    compute_squared_norms,
)
from calibrant.data import Floats, Ints, make_warning
from calibrant.ops import Chain, Operation, ScaleColumns
from calibrant.ops.class_distances import RescaleToMaximum, SimcaDistances
from calibrant.ops.pca import fit_pca

# A smaller residual, relative to the class's variance, is rounding error.
_MIN_RESIDUAL_FRACTION = 1e-12


@parameters(kw_only=False)
class _SIMCABase(OneClassModel):
    """Base class of the one-class models on the score distance h and the residual distance q.

    Parameters
    ----------
    n_components : int, optional
        The number of principal components. By default ``rule`` selects it from the members alone.
    alpha : float, default=0.05
        The fraction of true members that may be rejected. A smaller value accepts more non-members
        too.
    max_components : int, default=15
        The largest count that ``rule`` may select.
    rule : {"root", "rigorous"}, default="root"
        ``"root"`` takes the square root of the number of independent samples. ``"rigorous"`` takes
        the largest count at which the published limit still accepts held-out members, which is
        usually smaller and accepts more non-members.
    cv : int, str, splitter or list of splits, optional
        The folds that give the held-out members. The default is ten folds.

    Attributes
    ----------
    n_components_ : int
        The number of components used.
    distances_ : Operation
        Maps spectra to h and q.
    """

    cost: ClassVar[float] = 2

    n_components: int | None = within(None, 1)
    _: KW_ONLY
    alpha: float = within(0.05, 0, 1, exclusive=True)
    max_components: int = within(15, 1)
    rule: Literal["root", "rigorous"] = "root"
    cv: CV = None

    def _fit_components(self, data: Training, hold_out: bool) -> tuple[Ints, Floats] | None:
        """Set ``distances_``. With ``hold_out``, return the validation rows and their h and q."""
        (n, channel_count), is_tuned = (
            data.X.shape,
            self.n_components is None and self.rule == "rigorous",
        )
        splits = make_limit_splits(data, self.cv) if hold_out or is_tuned else []
        default_count = self.max_components if is_tuned else round(np.sqrt(data.n_groups))
        count = self.n_components or min(default_count, self.max_components)
        # At least one direction is left over for the residual.
        min_train_size = min((len(train) for train, _ in splits), default=n)
        pca = fit_pca(data.X, max(1, min(count, channel_count - 1, min_train_size - 2)))
        self._min_residual = _MIN_RESIDUAL_FRACTION * pca.total_variance
        count = max(
            1, int(np.sum(1.0 - pca.explained_variance_ratio.cumsum() > _MIN_RESIDUAL_FRACTION))
        )
        if count < (self.n_components or 0):
            text = t"The data support only {count} of the {self.n_components} components requested."
            data.warn(make_warning("components_reduced", text))
        if splits:
            gram = GramOperator(data.X, len(splits) * 3 * count)
            parts = [
                _compute_cv_distances(gram, folds, count)
                for folds in FoldBatch.iter_batches(splits, n)
            ]
            rows, cv_distances = map(np.concatenate, zip(*parts, strict=True))
        if is_tuned:
            squares = pca.variances[:count] * (n - 1)
            scores = gram.centred @ pca.loadings[:count].T / np.sqrt(squares)
            train_distances = _compute_distances(scores, squares, n - 1, gram.squared_norms)
            count = self._select_component_count_by_alpha(
                train_distances, cv_distances, data.groups[rows]
            )
        self.distances_ = SimcaDistances(pca.mean, pca.loadings[:count], pca.variances[:count])
        self.n_components_, self.best_params_ = count, {"n_components": count}
        return (rows, cv_distances[:, count - 1]) if hold_out else None

    def _select_component_count_by_alpha(
        self, train_distances: Floats, cv_distances: Floats, groups: Ints
    ) -> int:
        """Return the largest count whose held-out rejections are consistent with ``alpha``."""
        weights, rejected = 1.0 / np.bincount(groups)[groups], []
        for train, validation in zip(
            train_distances.swapaxes(0, 1), cv_distances.swapaxes(0, 1), strict=True
        ):
            h, q = map(ScaledChiSquare.from_moments, train.T)
            limit = chdtri(h.degrees + q.degrees, self.alpha)
            rejected.append(weights @ (validation @ [h.weight, q.weight] > limit))
        n = round(weights.sum())
        plausible = bdtrc(np.ceil(np.array(rejected) - 1e-9) - 1, n, self.alpha) > 0.05
        counts = np.arange(1, len(rejected) + 1)
        selected_count = int(counts[plausible].max(initial=1))
        self.history_["class_components"] = {
            "n_components": counts,
            "sensitivity": 1.0 - np.array(rejected) / n,
            "selected": counts == selected_count,
        }
        return selected_count

    def _clip_residuals(self, distances: Floats) -> Floats:
        return np.maximum(distances, [0.0, self._min_residual])


@parameters(kw_only=False)
class DDSIMCA(_SIMCABase):
    """Data-driven SIMCA: a one-class model that accepts or rejects a spectrum as a member.

    It fits a PCA to the members, and accepts a spectrum if N_h h/h0 + N_q q/q0 is within a limit.
    Here h is the score distance, q the residual distance, and N their degrees of freedom. Use it to
    test authenticity or conformity when only genuine samples are available. ``predict`` returns 1
    to accept and -1 to reject.

    Parameters
    ----------
    limit : {"held_out", "moments", "robust"}, default="held_out"
        ``"held_out"`` sets the scales and the limit from held-out members, so that 1 - ``alpha`` of
        new members pass. ``"moments"`` and ``"robust"`` are the published limits. They come from
        the training distances and reject more than ``alpha``; use them to match another program.
    gamma : float, default=0.01
        The significance level of ``outlier_limit_``, for the training set as a whole.

    Attributes
    ----------
    h_, q_ : ScaledChiSquare
        The ``mean`` and the ``degrees`` of freedom of each distance.
    limit_ : float
        The acceptance limit.
    outlier_limit_ : float
        A training row beyond this limit is a possible outlier.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.classify import DDSIMCA
    >>> data = demo_data()
    >>> lean = data.X[data.reference("fat") < 10]
    >>> model = DDSIMCA().fit(lean[1:])
    >>> model.predict([lean[0], 2 * lean[0]]).tolist()
    [1, -1]
    """

    _: KW_ONLY
    limit: Literal["held_out", "moments", "robust"] = "held_out"
    gamma: float = within(0.01, 0, 1, exclusive=True)

    def _learn(self, data: Training) -> Operation:
        cv_result = self._fit_components(data, self.limit == "held_out")
        distances = self._clip_residuals(
            cv_result[1] if cv_result else self.distances_.apply(data.X)
        )
        robust = self.limit == "robust"
        estimate = ScaledChiSquare.from_quartiles if robust else ScaledChiSquare.from_moments
        self.h_, self.q_ = map(estimate, distances.T)
        weights = np.array([self.h_.weight, self.q_.weight])
        degrees = self.h_.degrees + self.q_.degrees
        self.limit_ = float(chdtri(degrees, self.alpha))
        if cv_result:
            self.limit_ = compute_distance_limit(
                distances @ weights, data.groups[cv_result[0]], self.alpha
            )
            warn_if_few_samples(data, self.alpha)
        self.outlier_limit_ = float(chdtri(degrees, 1 - (1 - self.gamma) ** (1 / len(data.X))))
        return Chain((self.distances_, ScaleColumns(np.zeros(2), weights / self.limit_)))


@parameters(kw_only=False)
class SIMCA(_SIMCABase):
    """Classic SIMCA: a one-class model with separate limits for scores and residuals.

    Use it to match another program; otherwise prefer ``DDSIMCA``, whose default limit holds its
    stated error rate. ``predict`` returns 1 to accept and -1 to reject.

    Parameters
    ----------
    limit : {"jackson_mudholkar", "chi_square", "f_test"}, default="jackson_mudholkar"
        ``"f_test"`` is the original F test of the residual alone. The other two name the limit of
        the residual, which is combined with Hotelling's limit of the scores. Two tests reject up to
        twice ``alpha``.

    Attributes
    ----------
    limits_ : ndarray
        The limits of h and q.

    Examples
    --------
    >>> from calibrant import demo_data
    >>> from calibrant.classify import SIMCA
    >>> data = demo_data()
    >>> lean = data.X[data.reference("fat") < 10]
    >>> model = SIMCA().fit(lean[1:])
    >>> model.predict([lean[0], 2 * lean[0]]).tolist()
    [1, -1]
    """

    _: KW_ONLY
    limit: Literal["jackson_mudholkar", "chi_square", "f_test"] = "jackson_mudholkar"

    def _learn(self, data: Training) -> Operation:
        self._fit_components(data, hold_out=False)
        (n, channel_count), count, level = data.X.shape, self.n_components_, 1.0 - self.alpha
        q = self._clip_residuals(self.distances_.apply(data.X))[:, 1]
        h_limit = count * (n - 1) / (n - count) * fdtri(count, n - count, level)
        if self.limit == "f_test":
            channel_degrees, sample_degrees = (
                max(min(channel_count, n - 1) - count, 1),
                max(n - count - 1, 1),
            )
            h_limit, q_limit = (
                np.inf,
                q.sum()
                / sample_degrees
                * fdtri(channel_degrees, channel_degrees * sample_degrees, level),
            )
        elif self.limit == "chi_square":
            degrees = 2.0 / max(np.var(q / q.mean(), ddof=1), 1e-6)
            q_limit = q.mean() * chdtri(degrees, self.alpha) / degrees
        else:
            residual_variances = np.r_[fit_pca(data.X).variances[count:], self._min_residual]
            q_limit = _compute_jackson_mudholkar_limit(residual_variances, level)
        self.limits_ = np.array([h_limit, q_limit])
        return Chain(
            (self.distances_, ScaleColumns(np.zeros(2), 1 / self.limits_), RescaleToMaximum())
        )


def _compute_cv_distances(gram: GramOperator, folds: FoldBatch, count: int) -> tuple[Ints, Floats]:
    """Return the validation rows of ``folds``, and their h and q for each component count."""
    scores, squares = compute_pca_scores(gram, folds, count)
    degrees = np.maximum(folds.train_sizes[folds.validation_folds, None] - 1, 1)
    scores, squared_norms = folds.take_validation_rows(scores), compute_squared_norms(gram, folds)
    return folds.validation_rows, _compute_distances(
        scores, squares[folds.validation_folds], degrees, squared_norms
    )


def _compute_distances(
    scores: Floats, squares: Floats, degrees: Floats | int, squared_norms: Floats
) -> Floats:
    """Return rows x counts x (h, q), from unit-length scores and their sums of ``squares``."""
    h = np.cumsum(scores**2, axis=1) * degrees
    q = squared_norms[:, None] - np.cumsum(scores**2 * squares, axis=1)
    return np.stack([h, np.maximum(q, 0.0)], axis=2)


def _compute_jackson_mudholkar_limit(variances: Floats, level: float) -> float:
    """Return the limit of q, from the ``variances`` of the discarded components."""
    total = variances.sum()
    second, third = (np.sum((variances / total) ** power) for power in (2, 3))
    power = max(1.0 - 2.0 * third / (3.0 * second**2), 1e-3)
    base = 1.0 + ndtri(level) * power * np.sqrt(2.0 * second) + second * power * (power - 1.0)
    return float(total * base ** (1.0 / power))
