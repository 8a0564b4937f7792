// Components around the imperative plots that the workbench shares with the offline report.

import { h } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { exportImage } from "../../../report/page/plots/plot.js";
import { getPlotTable } from "../../../report/page/plots/table.js";
import { downloadTable, saveFile } from "../download.js";
import { Button } from "./button.js";

/** @typedef {{current: any}} PlotRef The element that Plotly draws in. */
/** @typedef {() => [columns: string[], rows: unknown[][]]} TableGetter */

const LAZY_DRAW_MARGIN = "400px";

/**
 * An element that `draw` fills once. To draw it again, give it another `key`.
 * @param {object} props
 * @param {string} props.title The accessible name.
 * @param {(element: HTMLElement) => Promise<unknown>} props.draw
 * @param {PlotRef} [props.plotRef] For a `PlotDownloads`.
 * @param {number} [props.height] In pixels. By default the plot fills its panel.
 * @param {boolean} [props.isLazy] Draw only when the element nears the viewport.
 */
export function Plot({ title, draw, plotRef, height, isLazy = false }) {
  const elementRef = useRef(/** @type {HTMLDivElement | null} */ (null));

  useLayoutEffect(() => {
    const element = /** @type {HTMLDivElement} */ (elementRef.current);
    if (plotRef) plotRef.current = element;
    /** @type {Promise<unknown> | undefined} */
    let drawing;
    function startDrawing() {
      observer.disconnect();
      drawing = draw(element).then(() => element.toggleAttribute("data-drawn", true));
    }
    const observer = new IntersectionObserver(
      (entries) => entries.some((entry) => entry.isIntersecting) && startDrawing(),
      { rootMargin: LAZY_DRAW_MARGIN },
    );
    if (isLazy) observer.observe(element);
    else startDrawing();
    return () => {
      observer.disconnect();
      drawing?.then(() => Plotly.purge(element));
    };
  }, []);

  const style = height ? { height: `${height}px` } : undefined;
  return h("div", { ref: elementRef, class: "plot", role: "img", "aria-label": title, style });
}

/**
 * Links that download a plot as SVG, PNG or CSV.
 * @param {object} props
 * @param {string} props.title
 * @param {PlotRef} props.plotRef
 * @param {TableGetter} [props.getTable] For a plot whose data is not in its Plotly traces.
 */
export function PlotDownloads({ title, plotRef, getTable = () => getPlotTable(plotRef.current) }) {
  /** @param {string} format */
  async function download(format) {
    if (!plotRef.current?.layout) return;
    if (format === "csv") await downloadTable(title, ...getTable());
    else saveFile(await exportImage(plotRef.current, format), `${title}.${format}`);
  }
  return h(
    "span",
    { class: "downloads" },
    ["svg", "png", "csv"].map((format) =>
      h(DownloadLink, { key: format, title, format, onClick: () => download(format) }),
    ),
  );
}

/** @param {{title: string, format: string, onClick: () => unknown}} props */
export function DownloadLink({ title, format, onClick }) {
  const label = format.toUpperCase();
  return h(
    Button,
    { class: "link", "aria-label": `Download ${title} as ${label}`, onClick },
    label,
  );
}

/**
 * Hold the legend element of a color scale.
 * @param {{legend: HTMLElement | null}} props
 */
export function Legend({ legend }) {
  const containerRef = useRef(/** @type {HTMLDivElement | null} */ (null));
  useLayoutEffect(() => containerRef.current?.replaceChildren(legend ?? ""), [legend]);
  return h("div", { ref: containerRef, class: "legend-container" });
}
