// A scatter plot with one point for each row of a shared selection.

import { getExtent, padInterval } from "./arrays.js";
import { SELECTION_COLOR, toCss } from "./colors.js";
import { addCanvas } from "./density.js";
import { createAxis, drawPlot, PLACEHOLDER_TRACE } from "./plot.js";
import { addPointerHandlers, findNearest } from "./selection.js";

/**
 * @param {HTMLElement} element
 * @param {import("./selection.js").Selection} selection
 * @param {[string, (number | null)[]][]} columns the title and values of the x and the y axis
 * @param {object} [options]
 * @param {(number | null)[]} [options.limits] an x and a y value to draw as dashed lines
 * @param {number[]} [options.crossedRows] rows to mark with a cross
 * @returns {Promise<import("./selection.js").PlotHandle>}
 */
export async function drawScatter(element, selection, columns, options = {}) {
  const { limits = [], crossedRows = [] } = options;
  const [xValues, yValues] = columns.map(([, values]) =>
    Float64Array.from(values, (value) => value ?? Number.NaN),
  );
  const [xaxis, yaxis] = columns.map(([title, values], index) =>
    createAxis(title, {
      range: padInterval(getExtent([...values, limits[index] ?? null]), 0.07),
      zeroline: !limits.length,
      zerolinecolor: "#dde2e8",
      nticks: 6,
    }),
  );
  const [xLimit, yLimit] = limits;
  const line = { color: "#7b8694", width: 1, dash: "dash" };
  const shapes = [
    xLimit && { type: "line", line, x0: xLimit, x1: xLimit, y0: 0, y1: 1, yref: "paper" },
    yLimit && { type: "line", line, y0: yLimit, y1: yLimit, x0: 0, x1: 1, xref: "paper" },
  ].filter(Boolean);
  const plot = await drawPlot(
    element,
    [PLACEHOLDER_TRACE],
    { xaxis, yaxis, shapes, dragmode: "lasso", margin: { l: 52, r: 10, t: 22, b: 40 } },
    ["lasso2d", "zoom2d", "resetScale2d"],
  );
  const rowCount = selection.rows.length;
  const radius = rowCount > 1500 ? 1.8 : rowCount > 300 ? 2.7 : 3.5;
  const scale = rowCount > 1500 ? devicePixelRatio : 2;

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {import("./density.js").View} view
   * @param {number[]} rows
   * @param {number} pointRadius in CSS pixels
   * @param {(row: number) => number[]} getColor
   */
  function paintPoints(context, view, rows, pointRadius, getColor) {
    context.globalAlpha = 0.85;
    for (const row of rows) {
      context.fillStyle = toCss(getColor(row));
      context.beginPath();
      context.arc(view.x(xValues[row]), view.y(yValues[row]), pointRadius * scale, 0, 2 * Math.PI);
      context.fill();
    }
  }

  const baseLayer = addCanvas(plot, scale, (context, view) => {
    paintPoints(context, view, selection.rows, radius, (row) => selection.getColor(row));
    const font = `bold ${19 * scale}px sans-serif`;
    Object.assign(context, { font, fillStyle: "black", textAlign: "center" });
    context.textBaseline = "middle";
    for (const row of crossedRows) {
      context.fillText("×", view.x(xValues[row]), view.y(yValues[row]));
    }
  });
  const selectionLayer = addCanvas(plot, scale, (context, view) => {
    baseLayer.canvas.style.opacity = selection.selectedRows.length ? "0.3" : "";
    paintPoints(context, view, selection.selectedRows, radius + 0.8, () => SELECTION_COLOR);
  });
  addPointerHandlers(plot, selection, {
    findRows: ({ clientX, clientY, toClientX, toClientY }) =>
      findNearest(selection.rows, (row) =>
        Math.hypot(toClientX(xValues[row]) - clientX, toClientY(yValues[row]) - clientY),
      ),
    onDrag: ({ lassoPoints }) =>
      selection.rows.filter((row) => isInPolygon(xValues[row], yValues[row], lassoPoints)),
  });
  return { plot, paintAll: baseLayer.paint, paintSelection: selectionLayer.paint };
}

/**
 * Tests a point by the even-odd rule.
 * @type {(x: number, y: number, polygon: {x: number[], y: number[]}) => boolean}
 */
function isInPolygon(x, y, polygon) {
  let isInside = false;
  const vertexCount = polygon.x.length;
  for (let index = 0, previous = vertexCount - 1; index < vertexCount; previous = index++) {
    const [x1, y1] = [polygon.x[index], polygon.y[index]];
    const [x2, y2] = [polygon.x[previous], polygon.y[previous]];
    if (y1 > y !== y2 > y && x < x1 + ((x2 - x1) * (y - y1)) / (y2 - y1)) isInside = !isInside;
  }
  return isInside;
}
