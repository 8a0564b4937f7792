"""The data, fold weights and work buffers of the PLS kernels, laid out for SIMD loads."""

from typing import NamedTuple

import numpy as np

from calibrant.data import Bools, Floats, Ints
from calibrant.engine.simd import WIDTH, allocate_aligned, round_up_to_vector_width, to_panels

# The fits computed together as the rows of one product. Five accumulators fill the registers.
LANES = 5
# The columns added to a Gram matrix in one pass, few enough to fit in the L1 cache.
GRAM_CHUNK = 56

Splits = list[tuple[Ints, Ints]]


def standardise(
    X: Floats, scale: bool, weights: Floats | None = None
) -> tuple[Floats, Floats, Floats]:
    """Return the centred and optionally autoscaled ``X``, its column means and its scale factors.

    A column that varies only by rounding error gets the factor 0.
    """
    mean = X.mean(axis=0) if weights is None else weights @ X / weights.sum()
    centred = X - mean
    weighted, total_weight = (
        (centred, len(X)) if weights is None else (centred * weights[:, None], weights.sum())
    )
    std = np.sqrt(np.einsum("ij,ij->j", weighted, centred) / max(total_weight - 1, 1))
    varies = std > 1e-15 * (len(X) + 10) * np.abs(mean)
    factor = np.divide(1.0, std if scale else 1.0, out=np.zeros_like(mean), where=varies)
    if scale or not varies.all():
        centred *= factor
    return centred, mean, factor


class PackedRows(NamedTuple):
    """The centred spectra and reference values, padded to a multiple of the vector width."""

    panels: Floats  # centred spectra, see to_panels
    y: Floats  # padded with zeros
    sum_squares: Floats  # each column's sum of squares
    all_indices: Ints  # 0, 1, 2, ..., for products over all rows or columns
    n: int

    @classmethod
    def from_centred(cls, centred: Floats, y: Floats) -> PackedRows:
        n_rows = len(y)
        sum_squares = np.einsum("ij,ij->j", centred, centred)
        padded_y = allocate_aligned(round_up_to_vector_width(n_rows))
        padded_y[:n_rows] = y
        all_indices = np.arange(
            max(round_up_to_vector_width(n_rows), centred.shape[1]), dtype=np.uint32
        )
        return cls(to_panels(centred), padded_y, sum_squares, all_indices, n_rows)


class FoldWeights(NamedTuple):
    """The training rows of several fits, as weights. A held-out row has weight 0."""

    weights: Floats  # (n_fits, padded row count)
    max_rank: Ints
    validation_rows: Ints  # the held-out rows of all fits, concatenated
    validation_start: Ints  # the offset of each fit in validation_rows

    @classmethod
    def from_weights(cls, weights: Floats, validation: list[Ints] | None = None) -> FoldWeights:
        n_fits, n_rows = weights.shape
        padded_weights = np.zeros((n_fits, round_up_to_vector_width(n_rows)))
        padded_weights[:, :n_rows] = weights
        start = np.zeros(n_fits + 1, dtype=np.intp)
        if validation:
            np.cumsum([len(rows) for rows in validation], out=start[1:])
        validation_rows = np.concatenate(validation or [start[:0]]).astype(np.uint32)
        return cls(padded_weights, np.count_nonzero(weights, axis=1) - 1, validation_rows, start)


class GramBuffers(NamedTuple):
    """One thread's work buffers for the sample-space and direct routes."""

    columns: Ints  # the subset's columns
    residual: Floats  # (LANES, n_rows): reference minus prediction
    weighted_residual: Floats  # residual times the row's training weight
    score: Floats  # (LANES, n_rows): the current component's score, before orthogonalisation
    basis: Floats  # (LANES, 1 + n_components, n_rows): a constant, then the scores
    inverse_norms: Floats  # (LANES, 1 + n_components): 1 / weighted squared norm of each basis row
    projections: Floats  # (LANES, n_components, 1 + n_components): Gram-Schmidt coefficients
    slopes: Floats  # (LANES, n_components)
    noise_floor: Floats  # (LANES,): the squared rounding error of a score per unit of residual
    rank: Ints  # (LANES,): the number of components extracted
    errors: Floats  # (n_components, n_validation)
    matrix: Floats  # in panels: the Gram matrix, or the subset's columns
    changed: Bools  # sample space, (1, n_columns): where the previous subset differs
    signed: Floats  # sample space: columns entering (+) or leaving (-) the Gram matrix
    subset_panels: Floats  # direct: the subset's columns of the panels, unless it has all
    metric: Floats  # direct, (LANES, n_columns): 1 or 1 / variance; 0 for an excluded column
    direction: Floats  # direct, (LANES, n_columns): the current weight vector
    directions: Floats  # direct, (LANES, n_components, n_columns)

    @classmethod
    def allocate(
        cls, n_rows: int, n_variables: int, n_validation: int, n_components: int, gram: bool
    ) -> GramBuffers:
        """Allocate the buffers of the sample-space route if ``gram``, else of the direct one."""
        padded_rows, padded_columns = (
            round_up_to_vector_width(n_rows),
            0 if gram else round_up_to_vector_width(n_variables),
        )
        matrix_shape = (
            (padded_rows // WIDTH, padded_rows + LANES)
            if gram
            else (padded_columns // WIDTH, padded_rows)
        )
        return cls(
            columns=np.zeros(round_up_to_vector_width(n_variables), dtype=np.uint32),
            residual=allocate_aligned(LANES, padded_rows),
            weighted_residual=allocate_aligned(LANES, padded_rows),
            score=allocate_aligned(LANES, padded_rows),
            basis=allocate_aligned(LANES, n_components + 1, padded_rows),
            inverse_norms=np.zeros((LANES, n_components + 1)),
            projections=np.zeros((LANES, n_components, n_components + 1)),
            slopes=np.zeros((LANES, n_components)),
            noise_floor=np.zeros(LANES),
            rank=np.zeros(LANES, dtype=np.intp),
            errors=np.zeros((n_components, n_validation)),
            matrix=allocate_aligned(*matrix_shape, WIDTH),
            changed=np.zeros((1, n_variables), dtype=bool),
            signed=allocate_aligned(GRAM_CHUNK if gram else 0, padded_rows + WIDTH),
            subset_panels=allocate_aligned(padded_rows // WIDTH, padded_columns, WIDTH),
            metric=allocate_aligned(LANES, padded_columns),
            direction=allocate_aligned(LANES, padded_columns),
            directions=allocate_aligned(LANES, n_components, padded_columns),
        )
