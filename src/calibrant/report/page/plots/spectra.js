// Overlaid spectra, with the selected ones highlighted.

import { getExtent, padInterval } from "./arrays.js";
import { SELECTION_COLOR } from "./colors.js";
import { addCanvas, paintSpectra } from "./density.js";
import { createAxis, drawPlot, PLACEHOLDER_TRACE } from "./plot.js";
import { addPointerHandlers, findNearest } from "./selection.js";

// Above this count, spectra are painted at half the resolution and with less opacity.
const MAX_DETAILED_SPECTRA = 600;
const MAX_THICK_SPECTRA = 20;

/**
 * @typedef {{positions: number[], gaps: number[], layout: any}} SpectralAxis
 *   `gaps` has the first channel after each gap, and `layout` is the Plotly axis.
 * @typedef {{axis: SpectralAxis, values: Float32Array, quantity: string | null}} SpectrumMatrix
 *   `values` is in row-major order, with one row for each spectrum.
 */

/**
 * @param {HTMLElement} element
 * @param {SpectrumMatrix} spectra
 * @param {import("./selection.js").RowStyles} styles
 * @param {object} [layout] overrides of the Plotly layout
 * @param {string[]} [buttons] of the mode bar
 * @returns {Promise<import("./selection.js").PlotHandle>}
 */
export async function drawSpectra(element, spectra, styles, layout = {}, buttons = undefined) {
  const { positions, gaps } = spectra.axis;
  const lines = { positions, gaps, values: spectra.values };
  const range = padInterval(getSignalExtent(spectra, styles.rows));
  const signalType = spectra.quantity ?? "signal";
  const yaxis = createAxis(signalType[0].toUpperCase() + signalType.slice(1), { range });
  const axes = { xaxis: spectra.axis.layout, yaxis };
  const plot = await drawPlot(element, [PLACEHOLDER_TRACE], { ...axes, ...layout }, buttons);
  const [scale, minOpacity] = styles.rows.length > MAX_DETAILED_SPECTRA ? [1, 0.45] : [2, 0.7];
  const baseLayer = addCanvas(plot, scale, (context, view) =>
    paintSpectra(context, view, lines, styles.rows, (row) => styles.getColor(row), minOpacity),
  );
  const selectionLayer = addCanvas(plot, scale, (context, view) => {
    const { selectedRows } = styles;
    baseLayer.canvas.style.opacity = selectedRows.length ? "0.22" : "";
    if (!selectedRows.length) return;
    const [thickness, opacity] = selectedRows.length <= MAX_THICK_SPECTRA ? [2, 1] : [1, 0.7];
    const thickView = { ...view, scale: view.scale * thickness };
    paintSpectra(context, thickView, lines, selectedRows, () => SELECTION_COLOR, opacity);
  });
  return { plot, paintAll: baseLayer.paint, paintSelection: selectionLayer.paint };
}

/**
 * Draws spectra that the user can select. Call `updateTool` when the result of `getTool` changes.
 * @param {HTMLElement} element
 * @param {import("./selection.js").Selection} selection
 * @param {SpectrumMatrix} spectra
 * @param {object} [options]
 * @param {SpectralAxis} [options.fullAxis] the axis before any range was removed
 * @param {[number, number][]} [options.ranges] the retained ranges; the rest is shaded
 * @param {() => string} [options.getTool] the action of a drag: "range", "select" or "zoom"
 * @param {(range: [number, number]) => unknown} [options.onRange] gets a drag of the range tool
 * @param {object} [options.layout] overrides of the Plotly layout
 */
export async function drawLinkedSpectra(element, selection, spectra, options = {}) {
  const { fullAxis = spectra.axis, ranges = [], getTool = () => "zoom", onRange } = options;
  const getDragSettings = () => ({
    dragmode: getTool() === "zoom" ? "zoom" : "select",
    selectdirection: getTool() === "range" ? "h" : "d",
  });
  const shapes = createExcludedRangeShapes(fullAxis, ranges);
  const layout = { xaxis: fullAxis.layout, shapes, ...getDragSettings(), ...options.layout };
  const handle = await drawSpectra(element, spectra, selection, layout, ["resetScale2d"]);
  const { positions } = spectra.axis;
  const channels = [...positions.keys()];
  /** @type {(row: number, channel: number) => number} */
  const getValue = (row, channel) => spectra.values[row * positions.length + channel];

  addPointerHandlers(handle.plot, selection, {
    findRows({ clientX, clientY, toClientX, toClientY }) {
      // Channels can be far apart, so the horizontal hit radius is four times the vertical one.
      const [channel] = findNearest(
        channels,
        (index) => Math.abs(toClientX(positions[index]) - clientX) / 4,
      );
      if (channel === undefined) return [];
      return findNearest(selection.rows, (row) =>
        Math.abs(toClientY(getValue(row, channel)) - clientY),
      );
    },
    onDrag({ range }) {
      const [left, right] = getExtent(range.x);
      if (getTool() === "range") {
        onRange?.([left, right]);
        return null;
      }
      const [low, high] = getExtent(range.y);
      const boxChannels = channels.filter(
        (channel) => positions[channel] >= left && positions[channel] <= right,
      );
      return selection.rows.filter(
        (row) =>
          boxChannels.some((channel) => getValue(row, channel) >= low) &&
          boxChannels.some((channel) => getValue(row, channel) <= high),
      );
    },
  });
  return { ...handle, updateTool: () => Plotly.relayout(handle.plot, getDragSettings()) };
}

/**
 * Returns the points of one spectrum, with a null at each gap to break the line.
 * @param {Pick<SpectralAxis, "positions" | "gaps">} axis
 * @param {ArrayLike<number | null>} values
 */
export function getSpectrumPoints({ positions, gaps }, values) {
  /** @param {ArrayLike<number | null>} array */
  const insertBreaks = (array) =>
    Array.from(array).flatMap((value, index) => (gaps.includes(index) ? [null, value] : [value]));
  return { x: insertBreaks(positions), y: insertBreaks(values) };
}

/** @type {(axis: SpectralAxis, retainedRanges: [number, number][]) => object[]} */
function createExcludedRangeShapes(axis, retainedRanges) {
  if (!retainedRanges.length) return [];
  const [start, end] = getExtent(axis.layout.range);
  const edges = [start, ...retainedRanges.flat(), end];
  const style = { type: "rect", fillcolor: "#566271", opacity: 0.16, line: { width: 0 } };
  return Array.from({ length: retainedRanges.length + 1 }, (_, index) => ({
    ...style,
    x0: edges[2 * index],
    x1: edges[2 * index + 1],
    y0: 0,
    y1: 1,
    yref: "paper",
  }));
}

/** @type {(spectra: SpectrumMatrix, rows: number[]) => [number, number]} */
function getSignalExtent({ axis, values }, rows) {
  const channelCount = axis.positions.length;
  let [low, high] = [Infinity, -Infinity];
  for (const row of rows) {
    for (let index = row * channelCount; index < (row + 1) * channelCount; index++) {
      if (values[index] < low) low = values[index];
      if (values[index] > high) high = values[index];
    }
  }
  return getExtent([low, high]);
}
