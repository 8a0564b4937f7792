// Explore's linked plots, in a grid with the table of samples.

import { h } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { CATEGORY_COLORS, toCss } from "../../../report/page/plots/colors.js";
import { drawHistogram } from "../../../report/page/plots/histogram.js";
import { createAxis, drawPlot } from "../../../report/page/plots/plot.js";
import { drawScatter } from "../../../report/page/plots/scatter.js";
import { drawLinkedSpectra, getSpectrumPoints } from "../../../report/page/plots/spectra.js";
import { Button } from "../components/button.js";
import { Select } from "../components/fields.js";
import { Legend, Plot, PlotDownloads } from "../components/plot.js";
import { route, setRouteParams } from "../router.js";
import { addRange } from "./explore-ranges.js";
import { SamplePanel } from "./explore-samples.js";
import { RowSelection } from "./explore-selection.js";

/** @import { PlotHandle } from "../../../report/page/plots/selection.js" */
/** @typedef {[title: string, values: NullableNumbers]} Series */
/**
 * @typedef {object} PanelProps
 * @property {Dataset} dataset
 * @property {Exploration} exploration
 * @property {RowSelection} selection
 * @property {Column | undefined} colorColumn
 */

const DRAG_TOOLS = { range: "Keep a range", select: "Select", zoom: "Zoom" };
const SCORE_AXES = [
  { param: "x", label: "Component across" },
  { param: "y", label: "Component up" },
];

/** @param {Omit<PanelProps, "selection"> & {checks: ScanChecks | undefined}} props */
export function ExploreGrid({ dataset, exploration, checks, colorColumn }) {
  const { view, pca } = exploration;
  const selection = useMemo(
    () => new RowSelection(dataset, view.source, pca.rows),
    [JSON.stringify(view)],
  );
  // During the render, so that the plots have the colors when their effects paint them.
  selection.setColorColumn(colorColumn);
  const panelProps = { dataset, exploration, selection, colorColumn };
  return h(
    "div",
    {
      class: "explore-grid",
      "data-selected-count": selection.selectedRows.length,
      onKeyDown: (/** @type {KeyboardEvent} */ { key }) =>
        key === "Escape" && selection.select([], false),
    },
    h(SpectraPanel, panelProps),
    h(SamplePanel, { dataset, pca, selection, checks }),
    h(ScoresPanel, panelProps),
    h(DistancesPanel, panelProps),
    h(LoadingsPanel, panelProps),
    h(HistogramPanel, panelProps),
  );
}

/**
 * A panel whose plot is drawn again when the exploration or `variant` changes, and is repainted
 * when the selection or its colors do. The controls stay mounted throughout.
 * @param {PanelProps & {
 *   title: string,
 *   draw: (element: HTMLElement) => Promise<PlotHandle | void>,
 *   variant?: unknown,
 *   getTable?: import("../components/plot.js").TableGetter,
 *   class?: string,
 *   children?: Children,
 * }} props `children` are controls for the header.
 */
function PlotPanel({
  exploration,
  selection,
  colorColumn,
  title,
  draw,
  variant,
  getTable,
  class: className = "",
  children,
}) {
  const plotRef = useRef(null);
  const plotKey = JSON.stringify([exploration.view, variant]);
  const drawn = useMemo(() => /** @type {{handle?: PlotHandle | void}} */ ({}), [plotKey]);
  useLayoutEffect(() => drawn.handle?.paintAll(), [colorColumn]);
  useLayoutEffect(() => drawn.handle?.paintSelection(), [selection.selectedRows]);

  /** @param {HTMLElement} element */
  async function drawAndKeepHandle(element) {
    drawn.handle = await draw(element);
  }

  return h(
    "div",
    { class: `panel ${className}` },
    h(
      "header",
      null,
      h("p", { class: "title" }, title),
      children,
      h(PlotDownloads, { title, plotRef, getTable }),
    ),
    h(Plot, { key: plotKey, title, plotRef, draw: drawAndKeepHandle }),
  );
}

/**
 * Return a table with each included row's sample ID and its value in each of `series`.
 * @type {(props: PanelProps, series: [string, unknown[]][]) => [string[], unknown[][]]}
 */
function createSampleTable({ dataset, selection }, series) {
  return [
    ["sample", ...series.map(([title]) => title)],
    selection.rows.map((row) => [dataset.ids[row], ...series.map(([, values]) => values[row])]),
  ];
}

function getDragTool() {
  const tool = route.value.params.drag;
  return Object.hasOwn(DRAG_TOOLS, tool) ? tool : "range";
}

/** @param {PanelProps} props */
function SpectraPanel(props) {
  const {
    dataset,
    exploration: { view, spectra },
    selection,
  } = props;
  const activeTool = getDragTool();
  const updateTool = useRef(/** @type {(() => unknown) | null} */ (null));
  useLayoutEffect(() => {
    updateTool.current?.();
  }, [activeTool]);

  /** @param {HTMLElement} element */
  async function draw(element) {
    updateTool.current = null;
    const handle = await drawLinkedSpectra(element, selection, spectra, {
      fullAxis: dataset.axis,
      ranges: view.ranges,
      getTool: getDragTool,
      onRange: (range) => addRange(range, dataset.axis),
    });
    updateTool.current = handle.updateTool;
    return handle;
  }

  /** @type {import("../components/plot.js").TableGetter} */
  function getTable() {
    const { positions } = spectra.axis;
    const rows = selection.selectedRows.length ? selection.selectedRows : selection.rows;
    const tableRows = rows.map((row) => {
      const values = spectra.values.subarray(row * positions.length, (row + 1) * positions.length);
      // A float32 has seven significant digits.
      return [dataset.ids[row], ...Array.from(values, (value) => Number(value.toPrecision(7)))];
    });
    return [["sample", ...positions.map(String)], tableRows];
  }

  return h(
    PlotPanel,
    { ...props, title: "Spectra", class: "wide", draw, getTable },
    h(Legend, { legend: selection.legend }),
    h("span", { class: "label align-end" }, "Drag to"),
    h(
      "div",
      { class: "segmented-control" },
      Object.entries(DRAG_TOOLS).map(([tool, label]) =>
        h(
          Button,
          {
            key: tool,
            "aria-pressed": tool === activeTool,
            onClick: () => setRouteParams({ drag: tool }),
          },
          label,
        ),
      ),
    ),
  );
}

/**
 * Return the zero-based indices of the components on the x and y axes of the scores plot.
 * @param {Pca} pca
 */
function getComponentIndices({ scores }) {
  return SCORE_AXES.map(
    ({ param }, axisIndex) =>
      Math.min(Number(route.value.params[param]) || axisIndex + 1, scores.length) - 1,
  );
}

/** @param {PanelProps} props */
function ScoresPanel(props) {
  const { pca } = props.exploration;
  const indices = getComponentIndices(pca);
  /** @type {Series[]} */
  const series = indices.map((index) => [
    `PC${index + 1} (${(100 * pca.shares[index]).toFixed(1)}%)`,
    pca.scores[index],
  ]);
  /** @type {LabeledOption[]} */
  const options = pca.scores.map((_, index) => [String(index + 1), `PC${index + 1}`]);
  return h(
    PlotPanel,
    {
      ...props,
      title: "Scores",
      variant: indices,
      draw: (element) => drawScatter(element, props.selection, series),
      getTable: () => createSampleTable(props, series),
    },
    SCORE_AXES.map(({ param, label }, axisIndex) =>
      h(Select, {
        key: param,
        label,
        options,
        value: String(indices[axisIndex] + 1),
        onChange: (value) => setRouteParams({ [param]: value }),
      }),
    ),
  );
}

/** @param {PanelProps} props */
function DistancesPanel(props) {
  const { t2, q, limits } = props.exploration.pca;
  /** @type {Series[]} */
  const series = [
    ["T²: how extreme", t2],
    ["Q: how unfamiliar", q],
  ];
  return h(PlotPanel, {
    ...props,
    title: "T² against Q",
    draw: (element) => drawScatter(element, props.selection, series, { limits }),
    getTable: () => createSampleTable(props, series),
  });
}

/** @param {PanelProps} props */
function LoadingsPanel(props) {
  const { pca } = props.exploration;
  const indices = [...new Set(getComponentIndices(pca))];

  /** @param {HTMLElement} element */
  async function draw(element) {
    const traces = indices.map((componentIndex, traceIndex) => ({
      ...getSpectrumPoints(pca.axis, pca.loadings[componentIndex]),
      name: `PC${componentIndex + 1}`,
      mode: "lines",
      line: { color: toCss(CATEGORY_COLORS[traceIndex]), width: 1.5 },
      hovertemplate: "%{x:.6~g}",
    }));
    await drawPlot(element, traces, {
      xaxis: pca.axis.layout,
      yaxis: createAxis("Loading", { zeroline: true, zerolinecolor: "#c5ccd5", nticks: 5 }),
      showlegend: true,
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    });
  }

  return h(PlotPanel, { ...props, title: "Loadings", variant: indices, draw });
}

/** @param {PanelProps} props */
function HistogramPanel(props) {
  const column = props.colorColumn;
  if (!column || !(column.numbers || column.levels.length)) {
    return h(
      "div",
      { class: "panel" },
      h(
        "p",
        { class: "note placeholder" },
        "Colour by a reference to see how its values are spread.",
      ),
    );
  }
  return h(PlotPanel, {
    ...props,
    title: "Spread",
    variant: column.name,
    draw: (element) => drawHistogram(element, props.selection, column),
    getTable: () => createSampleTable(props, [[column.name, column.numbers ?? column.cells]]),
  });
}
