"""PLS and PCA of many cross-validation folds at once.

Each fold's components are linear combinations of its training rows. One Gram matrix therefore
serves all folds, and one matrix product per step advances them all.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
lazy from scipy.linalg import helmert

from calibrant.data import Floats, Ints
from calibrant.split import Split

# A component with a smaller fraction of the total sum of squares is rounding error.
_MIN_VARIANCE_FRACTION = 1e-13
_FOLDS_PER_BATCH = 16
# The relative residual at which Lanczos iteration stops. Well-separated components reach machine
# precision long before those of noise reach this.
_LANCZOS_TOLERANCE = 1e-2


class GramOperator:
    """The Gram matrix of the centred rows of ``X``, formed explicitly only if that is faster.

    ``product_count`` is the expected number of vectors to multiply by it.
    """

    def __init__(self, X: Floats, product_count: int) -> None:
        self.origin = X.mean(axis=0)
        self.centred = X - self.origin
        self.squared_norms = np.vecdot(self.centred, self.centred)
        n, p = X.shape
        # Per floating-point operation, forming the matrix is about twice as fast as applying it.
        is_matrix_faster = n * (p / 4 + product_count) < 2 * p * product_count
        self._matrix = self.centred @ self.centred.T if is_matrix_faster else None

    def multiply(self, vectors: Floats) -> Floats:
        """Multiply ``vectors``, along their last axis, by the Gram matrix."""
        rows = vectors.reshape(-1, vectors.shape[-1])
        if self._matrix is None:
            return ((rows @ self.centred) @ self.centred.T).reshape(vectors.shape)
        return (rows @ self._matrix).reshape(vectors.shape)


@dataclass(frozen=True, eq=False)
class FoldBatch:
    """A batch of folds.

    ``train_masks`` has shape (n_folds, n_rows), with 1 for a training row and 0 otherwise.
    ``validation_rows`` lists the held-out rows, and ``validation_folds`` the fold of each.
    """

    train_masks: Floats
    validation_folds: Ints
    validation_rows: Ints

    @classmethod
    def iter_batches(cls, splits: list[Split], n_rows: int) -> Iterator[FoldBatch]:
        """Yield ``splits`` in batches, which bounds the memory of leave-one-out."""
        for start in range(0, len(splits), _FOLDS_PER_BATCH):
            batch = splits[start : start + _FOLDS_PER_BATCH]
            train_masks = np.zeros((len(batch), n_rows))
            for mask, (train, _) in zip(train_masks, batch, strict=True):
                mask[train] = 1.0
            validation_rows = [rows for _, rows in batch]
            validation_folds = np.repeat(np.arange(len(batch)), list(map(len, validation_rows)))
            yield cls(train_masks, validation_folds, np.concatenate(validation_rows))

    @classmethod
    def from_all_rows(cls, n_rows: int) -> FoldBatch:
        """Return one fold that trains on every row."""
        return cls(np.ones((1, n_rows)), np.empty(0, np.intp), np.empty(0, np.intp))

    @property
    def train_sizes(self) -> Floats:
        return self.train_masks.sum(axis=1)

    def centre(self, values: Floats) -> Floats:
        """Subtract each fold's training mean from ``values``, shape (n_folds, k, n_rows)."""
        return values - values @ (self.train_masks / self.train_sizes[:, None])[..., None]

    def take_validation_rows(self, values: Floats) -> Floats:
        """Convert ``values`` from shape (n_folds, k, n_rows) to (n_validation_rows, k)."""
        return values[self.validation_folds, :, self.validation_rows]


@dataclass(frozen=True, eq=False)
class Components:
    """Two arrays of shape (n_folds, n_components, n_rows), zero beyond each fold's rank.

    ``scores`` covers every row, and is orthonormal over the training rows. ``duals`` holds the
    coefficients of the centred rows in the direction that gives those scores.
    """

    scores: Floats
    duals: Floats


def compute_pls_components(
    gram: GramOperator, folds: FoldBatch, codes: Ints, count: int
) -> Components:
    """Return the PLS2 components of the class indicators, by NIPALS with exact weights."""
    train_masks = folds.train_masks[:, None]
    n_folds, n = folds.train_masks.shape
    residuals = folds.centre(_encode_contrasts(codes)[None]) * train_masks
    gram_residuals = folds.centre(gram.multiply(residuals))
    # Scores and duals undergo the same linear operations, so they are concatenated.
    stacked = np.zeros((n_folds, count, 2 * n))
    min_length = _MIN_VARIANCE_FRACTION * gram.squared_norms.sum()
    for component in range(count):
        y_weights = np.linalg.eigh(residuals @ gram_residuals.mT)[1][:, None, :, -1]
        vector = np.concatenate([y_weights @ gram_residuals, y_weights @ residuals], axis=2)
        vector -= ((vector[..., :n] * train_masks) @ stacked[:, :component, :n].mT) @ stacked[
            :, :component
        ]
        score = vector[..., :n] * train_masks
        length = np.sqrt(np.vecdot(score, score))[..., None]
        scale = np.divide(1.0, length, out=np.zeros_like(length), where=length > min_length)
        score *= scale
        np.multiply(vector, scale, out=stacked[:, component : component + 1])
        if component + 1 < count:
            loadings = residuals @ score.mT
            residuals -= loadings * score
            gram_residuals -= loadings * folds.centre(gram.multiply(score))
    return Components(stacked[..., :n], stacked[..., n:])


def _encode_contrasts(codes: Ints) -> Floats:
    """Return Helmert contrasts of the classes: one fewer than indicators, with the same PLS."""
    return helmert(codes.max() + 1)[:, codes]


def compute_pca_scores(gram: GramOperator, folds: FoldBatch, count: int) -> tuple[Floats, Floats]:
    """Return scores as in ``Components``, by Lanczos iteration, and their sums of squares."""
    train_masks = folds.train_masks[:, None]
    n_folds, n = folds.train_masks.shape
    max_ranks = folds.train_sizes[:, None, None] - 1
    max_steps = max(count, int(min(max_ranks.max(), gram.centred.shape[1] + count)))
    min_eigenvalue = _MIN_VARIANCE_FRACTION * gram.squared_norms.sum()
    # The first basis vector is constant, so orthogonalising against it centres the others.
    basis, images = train_masks / np.sqrt(max_ranks + 1), np.zeros((n_folds, 1, n))
    rng, steps = np.random.default_rng(0), min(4 * count + 4, max_steps)
    while True:
        basis_size = basis.shape[1]
        padding = (0, 0), (0, steps + 1 - basis_size), (0, 0)
        basis, images = np.pad(basis, padding), np.pad(images, padding)
        # A little noise restarts the iteration once the Krylov subspace is exhausted.
        for step, noise in enumerate(
            0.01 * min_eigenvalue * rng.random((steps + 1 - basis_size, n)), basis_size
        ):
            vector, previous = (images[:, step - 1 : step] + noise) * train_masks, basis[:, :step]
            for _ in range(2):
                vector -= (vector @ previous.mT) @ previous
            length = np.sqrt(np.vecdot(vector, vector))[..., None]
            vector *= (step <= max_ranks) / (length + 1e-300)
            basis[:, step : step + 1], images[:, step : step + 1] = vector, gram.multiply(vector)
        vectors, products = basis[:, 1:], folds.centre(images[:, 1:])
        values, eigenvectors = np.linalg.eigh(vectors @ products.mT)
        values, eigenvectors = (
            values[:, : -count - 1 : -1, None],
            eigenvectors[..., : -count - 1 : -1].mT.copy(),
        )
        scores = eigenvectors @ products
        ritz_residuals = scores * train_masks - values * (eigenvectors @ vectors)
        tolerances = _LANCZOS_TOLERANCE * values[..., 0] + min_eigenvalue
        if steps == max_steps or (np.vecdot(ritz_residuals, ritz_residuals) <= tolerances**2).all():
            scale = np.divide(1.0, values, out=np.zeros_like(values), where=values > min_eigenvalue)
            return scores * scale, values[..., 0]
        steps = min(steps + max(steps // 4, 8), max_steps)


def compute_squared_norms(gram: GramOperator, folds: FoldBatch) -> Floats:
    """Return each validation row's squared distance from the mean of its fold's training rows."""
    mean_weights = folds.train_masks / folds.train_sizes[:, None]
    mean_products = gram.multiply(mean_weights)
    mean_norms = np.vecdot(mean_products, mean_weights)[folds.validation_folds]
    return (
        gram.squared_norms[folds.validation_rows]
        - 2.0 * mean_products[folds.validation_folds, folds.validation_rows]
        + mean_norms
    )
