// Converts a figure to a table for download as CSV.
//
// A trace has the sample ID of each point in `customdata`, or of all in `meta.sample_id`. If its
// coordinates are transformed for drawing, `meta.x` and `meta.y` hold the true values, and
// `meta.y_title` may name their column. A trace with `meta.is_guide` is not data, and is omitted.

import { unescapeLabel } from "./plot.js";

const FLOAT32_DIGITS = 7;

/**
 * Returns the ID of the sample that a point shows, if any.
 * @param {{data: any, pointNumber: number}} point as in the `points` of a Plotly click event
 * @returns {string | undefined}
 */
export function getSampleId({ data, pointNumber }) {
  return data.customdata?.[pointNumber] ?? data.meta?.sample_id;
}

/**
 * Returns the column names and one row for each point. Each y axis has its own column.
 * @param {import("./plot.js").PlotlyFigure} figure a figure, or a drawn plot
 * @returns {[string[], unknown[][]]}
 */
export function getPlotTable({ data: traces, layout }) {
  const data = traces.filter((trace) => !trace.meta?.is_guide);
  /** @type {(axisId: string) => string} `axisId` is "x", "y" or "y2" */
  const getTitle = (axisId) =>
    unescapeLabel(layout[`${axisId[0]}axis${axisId.slice(1)}`]?.title?.text || axisId[0]);
  /** @type {(trace: any) => string} */
  const getYTitle = (trace) => trace.meta?.y_title ?? getTitle(trace.yaxis ?? "y");
  const yTitles = [...new Set(data.map(getYTitle))];
  const rows = data.flatMap((trace) => {
    const [xValues, yValues] = ["x", "y"].map((key) =>
      decodeArray(trace.meta?.[key] ?? trace[key]),
    );
    return xValues.flatMap((x, index) => {
      // A point without coordinates only breaks a line.
      if (x === null || (yValues[index] ?? null) === null) return [];
      const label = unescapeLabel(
        (Array.isArray(trace.text) ? trace.text[index] : trace.text) ?? "",
      );
      const sampleId = getSampleId({ data: trace, pointNumber: index }) ?? "";
      const yCells = yTitles.map((title) => (title === getYTitle(trace) ? yValues[index] : null));
      return [
        [unescapeLabel(trace.name ?? ""), sampleId, label === sampleId ? "" : label, x, ...yCells],
      ];
    });
  });
  return [["series", "sample", "label", getTitle("x"), ...yTitles], rows];
}

/**
 * Returns the values of an array, or of Plotly's base64 encoding of float32. NaN becomes null.
 * @param {ArrayLike<unknown> | {bdata: string} | undefined} array
 */
function decodeArray(array = []) {
  const values =
    "bdata" in array
      ? new Float32Array(Uint8Array.from(atob(array.bdata), (byte) => byte.charCodeAt(0)).buffer)
      : array;
  return Array.from(values, (value) => {
    if (typeof value !== "number" || Number.isInteger(value)) return value;
    return Number.isNaN(value) ? null : Number(value.toPrecision(FLOAT32_DIGITS));
  });
}
