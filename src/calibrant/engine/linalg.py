"""Small dense linear algebra routines that the PLS kernels share."""

from typing import Any

from calibrant.data import Bools, Floats, Ints
from calibrant.engine.jit import compile_helper, compile_inline
from calibrant.engine.simd import (
    HAS_AVX512,
    MASK_BITS,
    WIDTH,
    broadcast,
    count_trailing_zeros,
    load,
    load_mask_bits,
    store,
    take_first_of_pairs,
    take_second_of_pairs,
)

Tile = tuple[Any, Any, Any, Any, Any]


@compile_helper
def find_selected_columns(masks: Bools, subset: int, indices: Ints) -> int:
    """Write the column indices of ``masks[subset]`` to ``indices`` and return their count."""
    count, packed_end = 0, masks.shape[1] // MASK_BITS * MASK_BITS
    for first in range(0, packed_end, MASK_BITS):
        remaining = load_mask_bits(masks, (subset, first))
        while remaining:
            indices[count] = first + count_trailing_zeros(remaining)
            count, remaining = count + 1, remaining & (remaining - 1)
    for column in range(packed_end, masks.shape[1]):
        indices[count] = column
        count += masks[subset, column]
    return count


@compile_inline
def _multiply_tiles(
    left: Floats, row: int, panels: Floats, strip: int, next_strip: int, indices: Ints, depth: int
) -> tuple[Tile, Tile]:
    """Multiply five rows of ``left`` by the vectors ``indices`` of two strips."""
    a = b = c = d = e = f = g = h = i = j = broadcast(0.0)
    row = max(row, 0)  # Lets the compiler omit the handling of negative indices.
    for k in range(depth):
        vector, next_vector = (
            load(panels, (strip, indices[k], 0)),
            load(panels, (next_strip, indices[k], 0)),
        )
        factor = broadcast(left[row, k])
        a, f = a + factor * vector, f + factor * next_vector
        factor = broadcast(left[row + 1, k])
        b, g = b + factor * vector, g + factor * next_vector
        factor = broadcast(left[row + 2, k])
        c, h = c + factor * vector, h + factor * next_vector
        factor = broadcast(left[row + 3, k])
        d, i = d + factor * vector, i + factor * next_vector
        factor = broadcast(left[row + 4, k])
        e, j = e + factor * vector, j + factor * next_vector
    return (a, b, c, d, e), (f, g, h, i, j)


@compile_inline
def _store_tile(out: Floats, offset: int, tile: Tile) -> None:
    for lane in range(len(tile)):
        store(out, (lane, offset), tile[lane])


@compile_helper
def multiply_panels(
    out: Floats,
    left: Floats,
    row: int,
    panels: Floats,
    first_strip: int,
    size: int,
    indices: Ints,
    depth: int,
) -> None:
    """Multiply five rows of ``left``, from ``row`` on, by ``panels``, into ``size`` columns of
    ``out``.

    The inner dimension is ``indices[:depth]``. The additions of one tile form a dependency chain,
    so two tiles are computed together if there are enough registers.
    """
    paired_end = (size + WIDTH - 1) // (2 * WIDTH) * 2 * WIDTH if HAS_AVX512 else 0
    for offset in range(0, paired_end, 2 * WIDTH):
        strip = first_strip + offset // WIDTH
        tile, next_tile = _multiply_tiles(left, row, panels, strip, strip + 1, indices, depth)
        _store_tile(out, offset, tile)
        _store_tile(out, offset + WIDTH, next_tile)
    for offset in range(paired_end, size, WIDTH):
        strip = first_strip + offset // WIDTH
        _store_tile(
            out, offset, _multiply_tiles(left, row, panels, strip, strip, indices, depth)[0]
        )


@compile_inline
def _split_pairs(vectors: Any) -> Any:
    a, b, c, d, e, f, g, h = vectors
    even_lanes = (
        take_first_of_pairs(a, b),
        take_first_of_pairs(c, d),
        take_first_of_pairs(e, f),
        take_first_of_pairs(g, h),
    )
    return (
        *even_lanes,
        take_second_of_pairs(a, b),
        take_second_of_pairs(c, d),
        take_second_of_pairs(e, f),
        take_second_of_pairs(g, h),
    )


@compile_inline
def transpose_tile(
    source: Floats,
    strip: int,
    indices: Ints,
    first: int,
    target: Floats,
    target_strip: int,
    offset: int,
) -> None:
    """Write the transpose of eight vectors of a strip of ``source`` to a strip of ``target``."""
    vectors = (
        load(source, (strip, indices[first], 0)),
        load(source, (strip, indices[first + 1], 0)),
        load(source, (strip, indices[first + 2], 0)),
        load(source, (strip, indices[first + 3], 0)),
        load(source, (strip, indices[first + 4], 0)),
        load(source, (strip, indices[first + 5], 0)),
        load(source, (strip, indices[first + 6], 0)),
        load(source, (strip, indices[first + 7], 0)),
    )
    # Each round moves one bit of a value's lane index into its vector index.
    transposed = _split_pairs(_split_pairs(_split_pairs(vectors)))
    for i in range(WIDTH):
        store(target, (target_strip, offset + i, 0), transposed[i])


@compile_helper
def compute_dot(a: Floats, b: Floats, length: int) -> float:
    result = 0.0
    for i in range(length):
        result += a[i] * b[i]
    return result


@compile_helper
def subtract_scaled(target: Floats, factor: float, source: Floats) -> None:
    """Subtract ``factor`` times ``source`` from ``target`` in place."""
    for i in range(len(target)):
        target[i] -= factor * source[i]
