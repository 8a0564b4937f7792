// The columns of a dataset that a model could predict.

// A text column with more classes than this is more likely a batch label than a target.
const MAX_LIKELY_CLASS_COUNT = 12;

/**
 * Return the columns that could be targets, most likely first.
 * @param {Dataset} dataset
 */
export function getTargetColumns({ columns }) {
  return columns
    .filter(({ role }) => role === "quantity" || role === "class")
    .toSorted((first, second) => getTargetRank(first) - getTargetRank(second));
}

/** @param {NullableNumbers} values */
export function hasOnlyIntegers(values) {
  return values.every((value) => value === null || Number.isInteger(value));
}

/**
 * Return 0 for the most likely target. Integers are often batch numbers or counters.
 * @param {Column} column
 */
function getTargetRank({ numbers, levels }) {
  if (numbers) return hasOnlyIntegers(numbers) ? 2 : 0;
  return levels.length <= MAX_LIKELY_CLASS_COUNT ? 1 : 3;
}
