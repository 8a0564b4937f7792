// Draws Plotly charts in the report's style and exports them as images.

/** @typedef {{data: any[], layout: any}} PlotlyFigure */

/** @type {{layout: any, buttons: object[]}} */
const plotDefaults = { layout: {}, buttons: [] };

/** Plotly shows its selection tools only if the plot has a selectable trace. */
export const PLACEHOLDER_TRACE = {
  x: [null],
  y: [null],
  mode: "markers",
  hoverinfo: "skip",
  showlegend: false,
};

/**
 * Sets the base `layout` of `drawPlot` and `createAxis`, and mode bar `buttons` for every plot.
 * @param {Partial<typeof plotDefaults>} defaults
 */
export function setPlotDefaults(defaults) {
  Object.assign(plotDefaults, defaults);
}

/** Escapes text for Plotly, which parses labels as HTML. @param {string} text */
export function escapeLabel(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** Reverses `escapeLabel`. @param {string} label */
export function unescapeLabel(label) {
  return label.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
}

/** @type {(title: string, settings?: object) => any} */
export function createAxis(title, settings = {}) {
  const { xaxis } = plotDefaults.layout;
  return { ...xaxis, title: { ...xaxis.title, text: escapeLabel(title) }, ...settings };
}

/**
 * Draws traces in the default style, at the size of `element`.
 * @type {(element: HTMLElement, data: any[], layout: any, buttons?: string[]) => Promise<any>}
 */
export function drawPlot(element, data, layout, buttons) {
  const { height: _, ...style } = plotDefaults.layout;
  const margin = { l: 52, r: 10, t: 8, b: 40 };
  return drawChart(element, { data, layout: { ...style, margin, ...layout } }, buttons);
}

/**
 * Draws a complete figure, and resizes it with `element`. Resolves to Plotly's graph element.
 * @type {(element: HTMLElement, figure: PlotlyFigure, buttons?: string[]) => Promise<any>}
 */
export async function drawChart(element, figure, buttons = ["zoom2d", "pan2d", "resetScale2d"]) {
  // An explicit list omits Plotly's default button that uploads the chart to its cloud service.
  const config = {
    displaylogo: false,
    showTips: false,
    modeBarButtons: [[...plotDefaults.buttons, ...buttons]],
    doubleClick: "reset",
  };
  // Plotly mutates its arguments.
  const { data, layout } = structuredClone({ data: figure.data, layout: figure.layout });
  const plot = await Plotly.newPlot(element, { data, layout, config });
  const getSize = () => [element.clientWidth, element.clientHeight].join();
  let previousSize = getSize();
  new ResizeObserver(() => {
    const size = getSize();
    if (size !== previousSize && element.clientWidth && plot.layout) Plotly.Plots.resize(plot);
    previousSize = size;
  }).observe(element);
  return plot;
}

/**
 * Returns a data URL of the plot with its canvas layers.
 * @type {(plot: any, format: string) => Promise<string>} `format` is "svg" or "png"
 */
export function exportImage(plot, format) {
  const area = { xref: "paper", yref: "paper", x: 0, y: 1, sizex: 1, sizey: 1, sizing: "stretch" };
  const layers = [...plot.querySelectorAll("canvas")].map((canvas) => ({
    ...area,
    source: canvas.toDataURL(),
    opacity: Number(canvas.style.opacity || 1),
  }));
  const layout = { ...plot.layout, images: [...(plot.layout.images ?? []), ...layers] };
  const size = { width: plot.clientWidth, height: plot.clientHeight };
  const scale = format === "png" ? 3 : 1;
  return Plotly.toImage({ data: plot.data, layout }, { format, scale, ...size });
}
