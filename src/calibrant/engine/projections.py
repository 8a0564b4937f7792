"""Successive projections: chains of minimally collinear columns, and least squares on them."""

from collections.abc import Callable

import numpy as np

from calibrant.data import Floats, Ints
from calibrant.engine.jit import compile_kernel
from calibrant.engine.linalg import compute_dot, subtract_scaled
from calibrant.engine.threads import run_batches

# The chains extended together, so that each step is one matrix product. The size is fixed because
# the rounding of a product depends on its shape, and must not depend on the thread count.
_BLOCK_SIZE = 32
# Below this fraction of a column's squared norm, its residual is lost to cancellation.
_CANCELLATION_TOLERANCE = 1e-13
# Below this fraction of a column's uncentred squared norm, its residual is rounding error.
_ROUNDING_TOLERANCE = 1e-24
# If a row's leverage is this close to 1, its leave-one-out error has no significant digits.
_LEVERAGE_TOLERANCE = 1e-9


def build_projection_chains(X: Floats, starts: Ints, length: int, n_jobs: int = 1) -> Ints:
    """From each of ``starts``, repeatedly append the column least explained by the chain.

    Returns column indices of shape (n_starts, length), with -1 once a chain has reached the rank.
    """
    columns = np.ascontiguousarray(_compress_rows(X - X.mean(axis=0)).T)
    squared_norms = np.einsum("ji,ji->j", columns, columns)
    thresholds = np.maximum(
        _CANCELLATION_TOLERANCE * squared_norms, _ROUNDING_TOLERANCE * np.einsum("ij,ij->j", X, X)
    )
    chains = np.full((len(starts), length), -1, dtype=np.int64)
    chains[:, 0] = np.where(squared_norms[starts] > thresholds[starts], starts, -1)
    _run_in_blocks(
        lambda block: _extend_chains(columns, squared_norms, thresholds, chains[block]),
        len(chains),
        n_jobs,
    )
    return chains


def compute_prefix_press(
    X: Floats, y: Floats, train: Ints, test: Ints, chains: Ints, n_jobs: int = 1
) -> Floats:
    """Return the PRESS on ``test`` of least squares with intercept, for each prefix of each chain.

    A column that is linearly dependent on the training rows is ignored. Entries where ``chains`` is
    -1 are inf.
    """
    used, indices = np.unique(chains, return_inverse=True)
    indices = np.where(chains < 0, -1, indices.reshape(chains.shape))
    training, held_out = (np.column_stack([X[rows][:, used], y[rows]]) for rows in (train, test))
    thresholds = _ROUNDING_TOLERANCE * np.einsum("ij,ij->j", training, training)
    mean = training.mean(axis=0)
    training, held_out = _compress_rows(training - mean), _compress_rows(held_out - mean)
    columns = np.ascontiguousarray(np.vstack([training, held_out]).T)
    return _compute_press(columns, len(training), thresholds, indices, n_jobs)


def compute_leave_one_out_press(X: Floats, y: Floats, chains: Ints, n_jobs: int = 1) -> Floats:
    """Return the leave-one-out PRESS of each prefix, from the leverages of a single fit."""
    table = np.column_stack([X, y])
    thresholds = _ROUNDING_TOLERANCE * np.einsum("ij,ij->j", table, table)
    columns = np.ascontiguousarray((table - table.mean(axis=0)).T)
    return _compute_press(columns, len(y), thresholds, chains, n_jobs)


def _compute_press(
    columns: Floats, n_train: int, thresholds: Floats, chains: Ints, n_jobs: int
) -> Floats:
    press = np.full(chains.shape, np.inf)
    _run_in_blocks(
        lambda block: _fill_prefix_press(columns, n_train, thresholds, chains[block], press[block]),
        len(chains),
        n_jobs,
    )
    return press


def _compress_rows(matrix: Floats) -> Floats:
    """Return a matrix with the same X'X as ``matrix`` and no more rows than columns."""
    return np.asarray(np.linalg.qr(matrix, mode="r")) if len(matrix) > matrix.shape[1] else matrix


def _run_in_blocks(function: Callable[[slice], None], n_chains: int, n_jobs: int) -> None:
    def run_batch(batch: slice) -> None:
        for start in range(batch.start, batch.stop, _BLOCK_SIZE):
            function(slice(start, start + _BLOCK_SIZE))

    run_batches(run_batch, n_chains, n_jobs, _BLOCK_SIZE)


@compile_kernel
def _extend_chains(
    columns: Floats, squared_norms: Floats, thresholds: Floats, chains: Ints
) -> None:
    """Fill ``chains`` in place, starting from its first column."""
    n_chains, length = chains.shape
    p, n = columns.shape
    basis = np.zeros((length, n_chains, n))
    residual_norms = np.empty((n_chains, p))
    residual_norms[:] = squared_norms
    for step in range(length - 1):
        for chain in range(n_chains):
            if chains[chain, step] < 0:
                continue
            direction = basis[step, chain]
            direction[:] = columns[chains[chain, step]]
            # Twice, since one pass leaves a nearly dependent column far from orthogonal.
            for _ in range(2):
                for previous in range(step):
                    basis_vector = basis[previous, chain]
                    subtract_scaled(
                        direction, compute_dot(direction, basis_vector, n), basis_vector
                    )
            direction /= np.sqrt(compute_dot(direction, direction, n))
        projections = np.dot(basis[step], columns.T)
        for chain in range(n_chains):
            if chains[chain, step] < 0:
                continue
            residual_norms[chain, chains[chain, step]] = 0.0
            largest = 0.0
            for column in range(p):
                remaining = residual_norms[chain, column] - projections[chain, column] ** 2
                residual_norms[chain, column] = remaining
                if remaining > largest and remaining > thresholds[column]:
                    largest = remaining
                    chains[chain, step + 1] = column


@compile_kernel
def _fill_prefix_press(
    columns: Floats, n_train: int, thresholds: Floats, chains: Ints, press: Floats
) -> None:
    """Fill ``press`` by modified Gram-Schmidt on the first ``n_train`` entries of each column.

    The held-out entries receive the same updates. The last of ``columns`` is y, which becomes the
    residual. If there are no held-out entries, the result is the leave-one-out PRESS.
    """
    length = chains.shape[1]
    basis = np.empty((length, columns.shape[1]))
    for chain in range(len(chains)):
        residual = columns[-1].copy()
        leave_one_out = n_train == len(residual)
        one_minus_leverage = np.full(n_train, 1 - 1 / n_train)
        errors = residual / one_minus_leverage if leave_one_out else residual[n_train:]
        rank = 0
        for step in range(length):
            column = chains[chain, step]
            if column < 0:
                break
            direction = basis[rank]
            direction[:] = columns[column]
            for previous in range(rank):
                basis_vector = basis[previous]
                subtract_scaled(
                    direction, compute_dot(direction, basis_vector, n_train), basis_vector
                )
            squared_norm = compute_dot(direction, direction, n_train)
            if squared_norm > thresholds[column]:
                direction /= np.sqrt(squared_norm)
                subtract_scaled(residual, compute_dot(residual, direction, n_train), direction)
                rank += 1
                for row in range(n_train if leave_one_out else 0):
                    one_minus_leverage[row] -= direction[row] ** 2
                    # A row of leverage 1 keeps the error that it had before this column.
                    if one_minus_leverage[row] > _LEVERAGE_TOLERANCE:
                        errors[row] = residual[row] / one_minus_leverage[row]
            press[chain, step] = compute_dot(errors, errors, len(errors))
