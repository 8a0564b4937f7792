// Ranges and histogram bins of numeric arrays in which `null` is a missing value.

/**
 * @typedef {[number, number]} Interval
 * @typedef {(number | null)[]} NullableNumbers
 */

/**
 * Returns the minimum and maximum of the finite values, or [0, 1] if there are none.
 * @param {Iterable<number | null>} values
 * @returns {Interval}
 */
export function getExtent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (value === null || !Number.isFinite(value)) continue;
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return low <= high ? [low, high] : [0, 1];
}

/**
 * Returns the interval with `fraction` of its width added at each end.
 * @type {(interval: Interval, fraction?: number) => Interval}
 */
export function padInterval([low, high], fraction = 0.05) {
  const padding = (high - low) * fraction || Math.abs(high) * fraction || 1;
  return [low - padding, high + padding];
}

/**
 * Returns the row indices in each of `binCount` bins of equal width.
 * @param {NullableNumbers} numbers
 * @param {number} binCount
 * @param {Iterable<number>} rows the indices of `numbers` to include
 * @param {Interval} interval the outer edges of the first and the last bin
 */
export function binRows(numbers, binCount, rows = numbers.keys(), interval = getExtent(numbers)) {
  const [low, high] = interval;
  /** @type {number[][]} */
  const bins = Array.from({ length: binCount }, () => []);
  for (const row of rows) {
    const value = numbers[row];
    if (value === null) continue;
    const index = Math.floor((binCount * (value - low)) / (high - low || 1));
    bins[Math.min(binCount - 1, index)].push(row);
  }
  return bins;
}
