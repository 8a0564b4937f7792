"""X'X and X'y of eight folds at once, for a subset of the columns or for all of them."""

import numpy as np

from calibrant.engine.buffers import PackedRows
from calibrant.engine.covariance_buffers import BAND_ROWS, CellBuffers, CrossProducts, RowCells
from calibrant.engine.jit import compile_helper, compile_kernel
from calibrant.engine.linalg import multiply_panels
from calibrant.engine.simd import WIDTH, broadcast, load, store


@compile_helper
def get_triangle_index(row: int, column: int) -> int:
    """Return the index of (``row``, ``column``) in the packed lower triangle.

    Each band of ``BAND_ROWS`` rows is stored column by column, up to the band's last row.
    """
    band = row // BAND_ROWS
    return BAND_ROWS * BAND_ROWS * (band * (band + 1) // 2) + BAND_ROWS * column + row % BAND_ROWS


@compile_helper
def _load_cell(
    data: PackedRows, cells: RowCells, cell: int, buffers: CellBuffers, width: int
) -> int:
    """Copy and centre the cell's values, put their mean in ``shift``, and return the row count."""
    first = cells.row_start[cell]
    row_count = cells.row_start[cell + 1] - first
    for i in range(row_count):
        row = cells.rows[first + i]
        strip, lane = np.uint32(row // WIDTH), np.uint32(row % WIDTH)
        for j in range(width):
            buffers.values[i, j] = data.panels[strip, buffers.columns[j], lane]
        store(buffers.values, (i, width), broadcast(data.y[row]))
    for offset in range(0, width + BAND_ROWS, WIDTH):
        mean = broadcast(0.0)
        for i in range(row_count):
            mean += load(buffers.values, (i, offset))
        mean = mean * broadcast(1.0 / row_count)
        for i in range(row_count):
            store(buffers.values, (i, offset), load(buffers.values, (i, offset)) - mean)
        store(buffers.products, (0, 0), mean)
        for j in range(WIDTH):
            store(buffers.shift, (offset + j, 0), broadcast(buffers.products[0, j]))
    return row_count


@compile_helper
def compute_cross_products(
    data: PackedRows,
    cells: RowCells,
    group: int,
    buffers: CellBuffers,
    width: int,
    out: CrossProducts,
    slot: int,
) -> None:
    """Compute the cross-products of fold group ``group`` into slot ``slot`` of ``out``.

    The cells are merged one at a time with the variance update of Chan, Golub and LeVeque.
    """
    size, triangles, shift = (width // BAND_ROWS + 1) * BAND_ROWS, out.triangles, buffers.shift
    zero = np.intp(0)
    for j in range(size):
        store(out.means, (slot, j, 0), broadcast(0.0))
    for index in range(get_triangle_index(size, zero)):
        store(triangles, (slot, index, 0), broadcast(0.0))
    for cell in range(cells.group_start[group], cells.group_start[group + 1]):
        row_count = _load_cell(data, cells, cell, buffers, width)
        weight, between = load(cells.weights, (cell, 0)), load(cells.between_weights, (cell, 0))
        for j in range(size):
            mean = load(out.means, (slot, j, 0))
            delta = load(shift, (j, 0)) - mean
            store(shift, (j, 0), delta)
            store(out.means, (slot, j, 0), mean + load(cells.fraction, (cell, 0)) * delta)
        for row in range(0, size, BAND_ROWS):
            end = row + BAND_ROWS
            multiply_panels(
                buffers.products,
                buffers.values.T,
                row,
                buffers.panels,
                zero,
                end,
                buffers.all_indices,
                row_count,
            )
            for j in range(end):
                weighted_shift, first = between * load(shift, (j, 0)), get_triangle_index(row, j)
                for i in range(BAND_ROWS):
                    value = load(triangles, (slot, first + i, 0))
                    value += weight * broadcast(buffers.products[i, j])
                    value += weighted_shift * load(shift, (row + i, 0))
                    store(triangles, (slot, first + i, 0), value)


@compile_kernel
def compute_all_cross_products(
    data: PackedRows, cells: RowCells, buffers: CellBuffers, out: CrossProducts
) -> None:
    """Compute the cross-products of all columns, for every group of folds, into ``out``."""
    n_variables = data.panels.shape[1]
    for j in range(n_variables):
        buffers.columns[j] = j
    for group in range(len(out.triangles)):
        compute_cross_products(data, cells, group, buffers, n_variables, out, group)
