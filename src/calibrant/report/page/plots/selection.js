// Pointer handling for plots that share one selection. Plotly draws their axes and tools, and
// canvas layers draw their rows.

import { createPixelScale } from "./density.js";
import { createElement } from "./elements.js";

const HIT_RADIUS_PIXELS = 9;
const MAX_CLICK_MOVEMENT_PIXELS = 4;

/**
 * @typedef {object} RowStyles What a plot reads each time that it paints.
 * @property {number[]} rows
 * @property {number[]} selectedRows
 * @property {(row: number) => number[]} getColor
 * @typedef {RowStyles & {
 *   getLabel: (row: number) => string,
 *   select: (rows: number[], isAdding: boolean) => void,
 * }} Selection
 * @typedef {{plot: any, paintAll: () => void, paintSelection: () => void}} PlotHandle
 *   Call `paintAll` after the colors change, and `paintSelection` after `selectedRows` does.
 * @typedef {object} Pointer
 * @property {number} clientX
 * @property {number} clientY
 * @property {(value: number) => number} toClientX converts a data value to a viewport coordinate
 * @property {(value: number) => number} toClientY
 */

/**
 * Shows a tooltip for the rows under the pointer, and selects rows on a click or a drag.
 * @param {any} plot
 * @param {Selection} selection
 * @param {object} handlers
 * @param {(pointer: Pointer) => number[]} handlers.findRows
 * @param {(event: any) => number[] | null} handlers.onDrag gets Plotly's box or lasso event, and
 *   returns the rows to select, or null to keep the selection
 * @param {(rows: number[]) => string} [handlers.getTooltip]
 */
export function addPointerHandlers(
  plot,
  selection,
  { findRows, onDrag, getTooltip = (rows) => selection.getLabel(rows[0]) },
) {
  const tooltip = createElement("div", { className: "tip", hidden: true });
  plot.append(tooltip);
  let isAdding = false;

  /** Returns null outside the plot area. @param {MouseEvent} event */
  function findRowsAt({ clientX, clientY }) {
    const area = plot.querySelector(".nsewdrag")?.getBoundingClientRect();
    if (!area || clientX < area.left || clientX > area.right) return null;
    if (clientY < area.top || clientY > area.bottom) return null;
    const toClientX = createPixelScale(plot.layout.xaxis, area.left, area.right);
    const toClientY = createPixelScale(plot.layout.yaxis, area.bottom, area.top);
    return findRows({ clientX, clientY, toClientX, toClientY });
  }

  plot.onpointermove = (/** @type {PointerEvent} */ event) => {
    const rows = event.buttons ? null : findRowsAt(event);
    tooltip.hidden = !rows?.length;
    if (!rows?.length) return;
    tooltip.textContent = getTooltip(rows);
    const left = Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 8);
    Object.assign(tooltip.style, { left: `${left}px`, top: `${event.clientY - 30}px` });
  };
  plot.onpointerleave = () => {
    tooltip.hidden = true;
  };
  plot.onpointerdown = (/** @type {PointerEvent} */ downEvent) => {
    isAdding = downEvent.shiftKey || downEvent.ctrlKey || downEvent.metaKey;
    if (downEvent.button || /** @type {Element} */ (downEvent.target).closest(".modebar")) return;
    const onRelease = (/** @type {PointerEvent} */ upEvent) => {
      const movement = Math.hypot(upEvent.x - downEvent.x, upEvent.y - downEvent.y);
      const rows = movement < MAX_CLICK_MOVEMENT_PIXELS && findRowsAt(downEvent);
      if (rows) selection.select(rows, isAdding);
    };
    // Plotly covers the page while a button is down, so the plot does not get this event.
    addEventListener("pointerup", onRelease, { once: true });
  };
  plot.on("plotly_selected", (/** @type {any} */ event) => {
    if (!event?.range && !event?.lassoPoints) return;
    const rows = onDrag(event);
    if (rows) selection.select(rows, isAdding);
    // Remove Plotly's outline of the selection.
    setTimeout(() => plot.layout?.selections?.length && Plotly.relayout(plot, { selections: [] }));
  });
}

/**
 * Returns the nearest of `indices` in a list, which is empty if none is within the hit radius.
 * @type {(indices: number[], getPixelDistance: (index: number) => number) => number[]}
 */
export function findNearest(indices, getPixelDistance) {
  let [nearest, minDistance] = [-1, HIT_RADIUS_PIXELS];
  for (const index of indices) {
    const distance = getPixelDistance(index);
    if (distance < minDistance) [nearest, minDistance] = [index, distance];
  }
  return nearest < 0 ? [] : [nearest];
}
