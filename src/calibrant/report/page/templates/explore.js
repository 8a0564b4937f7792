// The linked plots and the controls of the exploration page. exploration.py writes `payload`.

import { createColorScale } from "../plots/colors.js";
import { createElement } from "../plots/elements.js";
import { drawHistogram } from "../plots/histogram.js";
import { setPlotDefaults } from "../plots/plot.js";
import { drawScatter } from "../plots/scatter.js";
import { drawLinkedSpectra } from "../plots/spectra.js";
import { pageCharts, readEmbeddedJson, yieldToBrowser } from "./page.js";

/**
 * @typedef {import("../plots/colors.js").ColorColumn & {name: string, is_categorical: boolean}}
 *   PayloadColumn
 */

const MISSING_LEVEL = 0xffff;

const payload = readEmbeddedJson("payload");
/** @type {PayloadColumn[]} */
const colorColumns = payload.columns;
/** @param {string} role */
const findCharts = (role) => pageCharts.filter((chart) => chart.layout.meta?.role === role);
const [scoresChart, distancesChart, loadingsChart] = ["scores", "distances", "loadings"].flatMap(
  findCharts,
);
const spectraCharts = findCharts("spectra");
/** @type {Map<HTMLElement, import("../plots/selection.js").PlotHandle>} */
const plotHandles = new Map();
const legendContainer = createElement("div");
const componentIndices = [0, Math.min(1, payload.components.length - 1)];
let colorColumn = colorColumns[0];

/** @type {import("../plots/selection.js").Selection} */
const selection = {
  rows: [...payload.ids.keys()],
  selectedRows: [],
  getColor: createColorScale(undefined).getColor,
  getLabel(row) {
    const label = `${payload.ids[row]} ${payload.reasons[row]}`.trim();
    const cell = colorColumn.cells[row];
    return cell ? `${label} · ${colorColumn.name}: ${cell}` : label;
  },
  select(rows, isAdding) {
    selection.selectedRows = [...new Set([...(isAdding ? selection.selectedRows : []), ...rows])];
    for (const handle of plotHandles.values()) handle.paintSelection();
    if (rows.length !== 1 || isAdding) return;
    const figure = spectraCharts.at(-1).element.parentElement;
    figure.scrollIntoView({ block: "nearest", behavior: "smooth" });
  },
};

/**
 * Decodes the 16-bit values that `pack_spectra` wrote.
 * @param {{low: number[], step: number[], levels: string}} packed
 */
function unpackSpectra({ low, step, levels }) {
  const bytes = atob(levels);
  const values = new Float32Array(bytes.length / 2);
  const channelCount = values.length / low.length;
  for (let row = 0, index = 0; row < low.length; row++) {
    for (let channel = 0; channel < channelCount; channel++, index++) {
      const level = bytes.charCodeAt(2 * index) | (bytes.charCodeAt(2 * index + 1) << 8);
      values[index] = level === MISSING_LEVEL ? Number.NaN : low[row] + step[row] * level;
    }
  }
  return values;
}

/** @type {(title: string, names: string[], index: number, onChange: (index: number) => unknown) => HTMLElement} */
function createSelect(title, names, index, onChange) {
  const options = names.map((name) => new Option(name));
  const select = createElement("select", { ariaLabel: title }, ...options);
  select.selectedIndex = index;
  select.onchange = () => onChange(select.selectedIndex);
  return createElement("label", {}, `${title} `, select);
}

/** Colors every plot by one of `colorColumns`. @param {number} index */
async function setColorColumn(index) {
  colorColumn = colorColumns[index];
  const { cells, numbers, is_categorical } = colorColumn;
  const scale = createColorScale({ cells, numbers: is_categorical ? null : numbers });
  selection.getColor = scale.getColor;
  legendContainer.replaceChildren(scale.legend ?? "");
  for (const handle of plotHandles.values()) {
    handle.paintAll();
    await yieldToBrowser();
  }
}

/** Shows which column all plots are painted with, for tests and benchmarks to wait on. */
function publishColorColumn() {
  document.body.dataset.coloured = colorColumn.name;
}

/** @type {(drawing: Promise<import("../plots/selection.js").PlotHandle>) => Promise<void>} */
async function registerPlot(drawing) {
  const handle = await drawing;
  plotHandles.set(handle.plot, handle);
  await yieldToBrowser();
}

function drawScores() {
  /** @type {[string, number[]][]} */
  const columns = componentIndices.map((index) => [
    payload.components[index],
    payload.scores[index],
  ]);
  const { element } = scoresChart;
  Plotly.purge(element);
  element.replaceChildren();
  const options = { crossedRows: payload.defective_rows };
  return registerPlot(drawScatter(element, selection, columns, options));
}

/** @type {(axisIndex: number, component: number) => Promise<void>} */
async function setComponent(axisIndex, component) {
  componentIndices[axisIndex] = component;
  await drawScores();
  const traceIndex = Math.min(axisIndex, loadingsChart.data.length - 1);
  const update = { y: [{ ...payload.loadings[component] }], name: payload.components[component] };
  await Plotly.restyle(loadingsChart.element, update, [traceIndex]);
}

function addControls() {
  const names = colorColumns.map(({ name }) => name);
  const colorSelect = createSelect("Colour by", names, 0, (index) =>
    setColorColumn(index).then(publishColorColumn),
  );
  spectraCharts[0].element
    .closest("section")
    .before(createElement("div", { className: "controls" }, colorSelect, legendContainer));
  const componentSelects = ["Across", "Up"].map((title, axisIndex) =>
    createSelect(title, payload.components, componentIndices[axisIndex], (component) =>
      setComponent(axisIndex, component),
    ),
  );
  scoresChart.element.parentElement.before(
    createElement("p", { className: "choices" }, ...componentSelects),
  );
}

setPlotDefaults({ layout: payload.layout });
await setColorColumn(0);
addControls();
for (const [index, { element, layout }] of spectraCharts.entries()) {
  const { positions, gaps, ...packed } = payload.spectra[index];
  const axis = { positions, gaps, layout: layout.xaxis };
  const spectra = { axis, values: unpackSpectra(packed), quantity: null };
  const options = { layout: { yaxis: layout.yaxis, shapes: layout.shapes } };
  await registerPlot(drawLinkedSpectra(element, selection, spectra, options));
}
await drawScores();
await registerPlot(
  drawScatter(distancesChart.element, selection, payload.distances, {
    limits: payload.distance_limits,
    crossedRows: payload.defective_rows,
  }),
);
for (const { element, layout } of findCharts("histogram")) {
  const column = colorColumns[layout.meta.column_index];
  await registerPlot(drawHistogram(element, selection, column, layout.meta));
}
publishColorColumn();
