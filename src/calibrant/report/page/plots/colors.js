// Color scales that stay distinguishable with the common color vision deficiencies.

import { getExtent } from "./arrays.js";
import { createElement } from "./elements.js";

/**
 * @typedef {number[]} Color red, green and blue, from 0 to 255
 * @typedef {{numbers: (number | null)[] | null, cells: string[]}} ColorColumn
 *   A column with `numbers` is continuous. Otherwise each distinct cell is a level.
 * @typedef {{getColor: (row: number) => Color, legend: HTMLElement | null}} ColorScale
 */

/** @type {(hex: string) => Color} */
const parseHex = (hex) =>
  [1, 3, 5].map((start) => Number.parseInt(hex.slice(start, start + 2), 16));

/** Okabe and Ito's palette, with the report's blue. */
export const CATEGORY_COLORS = [
  "#1f5f99",
  "#e69f00",
  "#009e73",
  "#cc79a7",
  "#56b4e9",
  "#1d2733",
  "#d55e00",
  "#b8a800",
].map(parseHex);
export const SELECTION_COLOR = parseHex("#d55e00");
export const MISSING_COLOR = parseHex("#b4bcc6");
// Lightness increases monotonically, so the order is also visible in grayscale.
const RAMP_COLORS = ["#3b1f6b", "#2f5f93", "#22928b", "#63bf62", "#dcc520"].map(parseHex);
// The ramp omits this fraction at each end. One mistyped value would give all others one color.
const TRIMMED_FRACTION = 0.01;

/** @type {(color: ArrayLike<number>) => string} */
export const toCss = (color) => `rgb(${color[0]},${color[1]},${color[2]})`;

/**
 * Maps the rows of `column` to colors. Without a column, all rows have the same color.
 * @param {ColorColumn | undefined} column
 * @param {(level: string) => unknown} [onSelectLevel] makes each level in the legend a button
 * @returns {ColorScale}
 */
export function createColorScale(column, onSelectLevel) {
  if (!column) return { getColor: () => CATEGORY_COLORS[0], legend: null };
  const { colors, entries } = column.numbers
    ? mapNumbers(column.numbers)
    : mapLevels(column.cells, onSelectLevel);
  if (colors.includes(MISSING_COLOR)) {
    entries.push(createElement("span", {}, createSwatch(MISSING_COLOR), "no value"));
  }
  const legend = createElement("div", { className: "legend" }, ...entries);
  return { getColor: (row) => colors[row], legend };
}

/** @typedef {{colors: Color[], entries: (Node | string)[]}} ColorMapping */

/** @type {(numbers: (number | null)[]) => ColorMapping} */
function mapNumbers(numbers) {
  const sorted = Float64Array.from(numbers.filter((value) => value !== null)).sort();
  const trimmedCount = Math.floor(sorted.length * TRIMMED_FRACTION);
  const [low, high] = getExtent(sorted.subarray(trimmedCount, sorted.length - trimmedCount));
  const colors = numbers.map((value) =>
    value === null ? MISSING_COLOR : interpolateRamp((value - low) / (high - low || 1)),
  );
  /** @param {number} value */
  const format = (value) => String(Number(value.toPrecision(4))).replace("-", "−");
  const lowLabel = (sorted[0] < low ? "≤ " : "") + format(low);
  const highLabel = (sorted[sorted.length - 1] > high ? "≥ " : "") + format(high);
  return { colors, entries: [lowLabel, createRampBar(), highLabel] };
}

/**
 * Uses the ramp, in natural sort order, when the palette has too few colors (as for dates).
 * @type {(cells: string[], onSelectLevel?: (level: string) => unknown) => ColorMapping}
 */
function mapLevels(cells, onSelectLevel) {
  const collator = new Intl.Collator("en", { numeric: true });
  const levels = [...new Set(cells)].filter(Boolean).sort(collator.compare);
  const usesRamp = levels.length > CATEGORY_COLORS.length;
  const palette = usesRamp
    ? levels.map((_, index) => interpolateRamp(index / (levels.length - 1)))
    : CATEGORY_COLORS;
  const colorByLevel = new Map(levels.map((level, index) => [level, palette[index]]));
  const colors = cells.map((cell) => colorByLevel.get(cell) ?? MISSING_COLOR);
  if (usesRamp) {
    const lastLabel = `${levels.at(-1)} (${levels.length} values)`;
    return { colors, entries: [levels[0], createRampBar(), lastLabel] };
  }
  const entries = levels.map((level, index) => {
    const properties = { className: "plain", title: level, onclick: () => onSelectLevel?.(level) };
    const tag = onSelectLevel ? "button" : "span";
    return createElement(tag, properties, createSwatch(palette[index]), level);
  });
  return { colors, entries };
}

/** @type {(fraction: number) => Color} */
function interpolateRamp(fraction) {
  const position = Math.min(Math.max(fraction, 0), 1) * (RAMP_COLORS.length - 1);
  const index = Math.min(Math.floor(position), RAMP_COLORS.length - 2);
  const [start, end] = RAMP_COLORS.slice(index);
  return start.map((value, channel) =>
    Math.round(value + (end[channel] - value) * (position - index)),
  );
}

/** @param {Color} color */
function createSwatch(color) {
  return createElement("i", { style: `background: ${toCss(color)}` });
}

function createRampBar() {
  const style = `background: linear-gradient(90deg, ${RAMP_COLORS.map(toCss)})`;
  return createElement("i", { className: "ramp", style });
}
