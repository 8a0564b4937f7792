// A histogram whose bars are divided among the colors of their rows.

import { binRows, getExtent, padInterval } from "./arrays.js";
import { MISSING_COLOR, SELECTION_COLOR, toCss } from "./colors.js";
import { addCanvas } from "./density.js";
import { createAxis, drawPlot, escapeLabel, PLACEHOLDER_TRACE } from "./plot.js";
import { addPointerHandlers } from "./selection.js";

const DEFAULT_BIN_COUNT = 24;
const MAX_LEVEL_TICKS = 12;

/**
 * Draws the distribution of a column, with the selected fraction of each bar highlighted.
 * @param {HTMLElement} element
 * @param {import("./selection.js").Selection} selection
 * @param {import("./colors.js").ColorColumn & {name: string, levels?: [string, number][]}} column
 *   A column without `numbers` has one bar for each of its `levels`.
 * @param {{interval: [number, number], counts: number[]}} [sampleBins] precomputed numbers of
 *   samples in bins of equal width. By default the bars count the rows of `selection`.
 * @returns {Promise<import("./selection.js").PlotHandle>}
 */
export async function drawHistogram(element, selection, column, sampleBins) {
  const { name, numbers, cells, levels = [] } = column;
  const [low, high] =
    sampleBins?.interval ?? (numbers ? getExtent(numbers) : [-0.5, levels.length - 0.5]);
  const bins = numbers
    ? binRows(numbers, sampleBins?.counts.length ?? DEFAULT_BIN_COUNT, selection.rows, [low, high])
    : levels.map(([level]) => selection.rows.filter((row) => cells[row] === level));
  const counts = sampleBins?.counts ?? bins.map((rows) => rows.length);
  const countTitle = sampleBins ? "Samples" : "Spectra";
  const binWidth = (high - low || 1) / bins.length;
  const levelTicks = {
    tickvals: levels.length > MAX_LEVEL_TICKS ? [] : [...levels.keys()],
    ticktext: levels.map(([level]) => escapeLabel(level.slice(0, 12))),
  };
  const layout = {
    xaxis: createAxis(name, {
      range: padInterval([low, high], 0.02),
      showgrid: false,
      ...(numbers ? {} : levelTicks),
    }),
    yaxis: createAxis(countTitle, {
      range: [0, 1.05 * Math.max(1, ...counts)],
      fixedrange: true,
      nticks: 5,
    }),
    dragmode: "select",
    selectdirection: "h",
  };
  const plot = await drawPlot(element, [PLACEHOLDER_TRACE], layout, ["resetScale2d"]);

  const { paint } = addCanvas(plot, 2, (context, view) => {
    const selectedRows = new Set(selection.selectedRows);
    for (const [bin, rows] of bins.entries()) {
      const left = view.x(low + (bin + 0.06) * binWidth);
      const right = view.x(low + (bin + 0.94) * binWidth);
      /** @type {(start: number, end: number, color: number[]) => void} fractions of the bar */
      const paintSegment = (start, end, color) => {
        const [bottom, top] = [start, end].map((value) => Math.round(view.y(value * counts[bin])));
        context.fillStyle = toCss(color);
        context.fillRect(left, top, right - left, bottom - top);
      };
      const colors = rows.map((row) => selection.getColor(row)).sort(compareLightness);
      context.globalAlpha = selectedRows.size ? 0.25 : 0.9;
      // With precomputed counts, a bin can have samples but none of the drawn rows.
      if (!rows.length) paintSegment(0, 1, MISSING_COLOR);
      for (const [index, color] of colors.entries()) {
        paintSegment(index / rows.length, (index + 1) / rows.length, color);
      }
      context.globalAlpha = 1;
      const selectedCount = rows.filter((row) => selectedRows.has(row)).length;
      if (selectedCount) paintSegment(0, selectedCount / rows.length, SELECTION_COLOR);
    }
  });
  addPointerHandlers(plot, selection, {
    findRows({ clientX, toClientX }) {
      const binPixels = toClientX(low + binWidth) - toClientX(low);
      return bins[Math.floor((clientX - toClientX(low)) / binPixels)] ?? [];
    },
    getTooltip(rows) {
      const count = `${counts[bins.indexOf(rows)]} ${countTitle.toLowerCase()}`;
      return numbers ? count : `${cells[rows[0]]}: ${count}`;
    },
    onDrag({ range }) {
      const [left, right] = getExtent(range.x);
      return bins
        .filter((_, bin) => low + (bin + 1) * binWidth > left && low + bin * binWidth < right)
        .flat();
    },
  });
  return { plot, paintAll: paint, paintSelection: paint };
}

/** Orders colors from dark to light by their luma. @type {(a: number[], b: number[]) => number} */
function compareLightness(a, b) {
  return 0.299 * (a[0] - b[0]) + 0.587 * (a[1] - b[1]) + 0.114 * (a[2] - b[2]);
}
