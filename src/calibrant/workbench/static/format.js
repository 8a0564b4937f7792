// Formatting of numbers, lists, names and dates for display.

/** @type {Record<string, string>} */
const AXIS_UNIT_SYMBOLS = { nm: "nm", um: "µm", "cm-1": "cm⁻¹" };

/**
 * Format `value` to `digits` significant digits, or as a dash if it is missing.
 * @type {(value: number | null | undefined, digits?: number) => string}
 */
export function formatNumber(value, digits = 3) {
  if (value === null || value === undefined || !Number.isFinite(value)) return "–";
  const text = Math.abs(value) >= 10 ** digits ? value.toFixed(0) : value.toPrecision(digits);
  return text.replace("-", "−");
}

/**
 * Format `value` to at most `digits` significant digits, without trailing zeros.
 * @type {(value: number, digits?: number) => string}
 */
export function formatCompact(value, digits = 4) {
  return String(Number(value.toPrecision(digits))).replace("-", "−");
}

/** @type {(count: number, singular: string, plural?: string) => string} */
export function formatCount(count, singular, plural = `${singular}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? singular : plural}`;
}

/**
 * List the first `limit` items, and count the rest.
 * @type {(items: string[], limit?: number) => string}
 */
export function formatList(items, limit = 4) {
  const suffix = items.length > limit ? ` and ${items.length - limit} more` : "";
  return items.slice(0, limit).join(", ") + suffix;
}

/**
 * Turn an identifier into a label: `max_bias` gives "Max bias".
 * @param {string} identifier
 */
export function formatLabel(identifier) {
  return identifier.charAt(0).toUpperCase() + identifier.slice(1).replaceAll("_", " ");
}

/**
 * Return the last segment of `path`. An upload directory has only a number, so it is described.
 * @param {string} path
 */
export function formatFileName(path) {
  return /^data\/\d+$/.test(path) ? `The files in ${path}` : (path.split(/[\\/]/).pop() ?? path);
}

/** @type {(range: number[], axis: AxisView) => string} */
export function formatRange([low, high], axis) {
  const unit = AXIS_UNIT_SYMBOLS[axis.unit ?? ""] ?? "";
  return `${formatCompact(low, 5)} to ${formatCompact(high, 5)} ${unit}`.trim();
}

/** @param {string} isoTimestamp */
export function formatDateTime(isoTimestamp) {
  return new Date(isoTimestamp).toLocaleString("en-GB", {
    dateStyle: "medium",
    timeStyle: "short",
  });
}
