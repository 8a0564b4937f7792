// Draws the charts of a self-contained page.

import { createElement } from "../plots/elements.js";
import { drawChart, exportImage, setPlotDefaults } from "../plots/plot.js";

/** Returns the content of the JSON script element `id`. @param {string} id */
export function readEmbeddedJson(id) {
  return JSON.parse(document.getElementById(id)?.textContent ?? "");
}

/** Lets the browser paint and handle input between two long steps. */
export function yieldToBrowser() {
  return new Promise((resolve) => setTimeout(resolve));
}

/** Returns the chart blocks in page order. @type {(blocks: any[]) => any[]} */
function collectCharts(blocks) {
  return blocks.flatMap((block) =>
    block.type === "chart" ? [block] : collectCharts(block.blocks ?? []),
  );
}

/** @type {(format: string, icon: object) => object} */
function createDownloadButton(format, icon) {
  /** @param {HTMLElement} plot */
  async function click(plot) {
    const href = await exportImage(plot, format);
    createElement("a", { href, download: `${plot.ariaLabel}.${format}` }).click();
  }
  return { name: `Download as ${format.toUpperCase()}`, icon, click };
}

/** Each chart block with its `element`. */
export const pageCharts = collectCharts(readEmbeddedJson("document").sections).map(
  (chart, index) => ({ ...chart, element: document.getElementById(`plot-${index}`) }),
);
// A chart without traces is drawn by the script of its page.
const pendingCharts = pageCharts.filter((chart) => chart.data.length);

function drawNextChart() {
  const chart = pendingCharts.shift();
  return drawChart(chart.element, chart);
}

addEventListener("beforeprint", () => {
  while (pendingCharts.length) drawNextChart();
  for (const details of document.querySelectorAll("details")) details.open = true;
});

if (pageCharts.length) {
  const { disk, camera } = Plotly.Icons;
  setPlotDefaults({
    buttons: [createDownloadButton("svg", disk), createDownloadButton("png", camera)],
  });
}
// One chart at a time, so that the verdict is readable before all are drawn.
while (pendingCharts.length) {
  await drawNextChart();
  await yieldToBrowser();
}
document.body.dataset.drawn = "all";
