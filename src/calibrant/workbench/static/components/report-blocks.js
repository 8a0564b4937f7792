// The blocks of a report. The markup and classes are those of the offline page, for page.css.

import { h } from "preact";
import { useContext, useRef } from "preact/hooks";
import { drawChart } from "../../../report/page/plots/plot.js";
import { getSampleId } from "../../../report/page/plots/table.js";
import { downloadTable } from "../download.js";
import { setRouteParams } from "../router.js";
import { InspectorContext, MessageList, MessageText, SampleLink } from "./message.js";
import { DownloadLink, Plot, PlotDownloads } from "./plot.js";
import { Tiles } from "./tiles.js";

/**
 * @typedef {object} BlockContext
 * @property {string} tabTitle The name under which a table without a title is downloaded.
 * @property {number} headingLevel That of a section among the blocks.
 * @property {ChartBlock} [hintedChart] The chart whose caption says that points can be clicked.
 */

/**
 * A top-level section. Its title is on its tab.
 * @param {{section: SectionBlock, isFirst: boolean}} props
 */
export function ReportSection({ section, isFirst }) {
  const hasInspector = useContext(InspectorContext);
  const hintedChart = hasInspector && isFirst ? listCharts(section)[0] : undefined;
  const context = { tabTitle: section.title, headingLevel: 3, hintedChart };
  return h(
    "section",
    null,
    section.blocks.map((block) => h(ReportBlock, { block, context })),
  );
}

/** @type {(block: Block) => ChartBlock[]} */
function listCharts(block) {
  if (block.type === "section") return block.blocks.flatMap(listCharts);
  return block.type === "chart" ? [block] : [];
}

/** @type {(props: {block: Block, context: BlockContext}) => Children} */
function ReportBlock({ block, context }) {
  switch (block.type) {
    case "section": {
      const childContext = { ...context, headingLevel: context.headingLevel + 1 };
      return h(
        "section",
        null,
        h(`h${context.headingLevel}`, null, block.title),
        block.blocks.map((child) => h(ReportBlock, { block: child, context: childContext })),
      );
    }
    case "text":
      return h(
        "p",
        { class: block.is_note ? "note" : undefined },
        h(MessageText, { message: block.text }),
      );
    case "bullets":
      return h(
        "div",
        { class: "bullets" },
        block.title && h("p", { class: "title" }, block.title),
        h(MessageList, { messages: block.items }),
      );
    case "callout":
      return h(
        "div",
        { class: `callout ${block.tone}` },
        h("p", { class: "headline" }, h(MessageText, { message: block.title })),
        block.lines.map((message) => h("p", null, h(MessageText, { message }))),
      );
    case "tiles":
      return h(Tiles, { tiles: block.tiles });
    case "definitions":
      return h(Definitions, { entries: block.entries });
    case "signatures":
      return h(Signatures, block);
    case "code":
      return h("details", null, h("summary", null, block.title), h("pre", null, block.text));
    case "table":
      return h(ReportTable, { table: block, downloadName: block.title || context.tabTitle });
    case "chart":
      return h(ReportChart, { chart: block, hasHint: block === context.hintedChart });
  }
}

/** @param {{entries: [string, string][]}} props */
function Definitions({ entries }) {
  return h(
    "dl",
    null,
    entries.map(([name, value]) => [h("dt", null, name), h("dd", null, value)]),
  );
}

/** @param {{entries: [string, string][], roles: string[]}} props */
function Signatures({ entries, roles }) {
  const titles = ["Name", "Signature", "Date"];
  return h(
    "div",
    { class: "signatures" },
    h(Definitions, { entries }),
    h(
      "table",
      null,
      h(
        "thead",
        null,
        h(
          "tr",
          null,
          h("th", null),
          titles.map((title) => h("th", null, title)),
        ),
      ),
      h(
        "tbody",
        null,
        roles.map((role) =>
          h(
            "tr",
            null,
            h("td", null, role),
            titles.map(() => h("td", null)),
          ),
        ),
      ),
    ),
  );
}

/** @param {{table: TableBlock, downloadName: string}} props */
function ReportTable({ table: { title, note, collapsed, bold_rows, columns }, downloadName }) {
  const rowIndices = [...(columns[0]?.cells.keys() ?? [])];

  function download() {
    // A spreadsheet does not read the typographic minus sign as part of a number.
    const rows = rowIndices.map((row) =>
      columns.map(({ cells }) => cells[row].replace(/^−(?=\d)/, "-")),
    );
    return downloadTable(
      downloadName,
      columns.map(({ name }) => name),
      rows,
    );
  }

  const bodyRows = rowIndices.map((row) =>
    h(
      "tr",
      { class: bold_rows.includes(row) ? "strong" : undefined },
      columns.map((column) => h("td", { class: column.style }, renderCell(column, row))),
    ),
  );
  const content = [
    h(
      "div",
      { class: "downloads above" },
      h(DownloadLink, { title: downloadName, format: "csv", onClick: download }),
    ),
    h(
      "div",
      { class: "scroll" },
      h(
        "table",
        null,
        h(
          "thead",
          null,
          h(
            "tr",
            null,
            columns.map(({ name, style }) => h("th", { class: style }, name)),
          ),
        ),
        h("tbody", null, bodyRows),
      ),
    ),
    note && h("p", { class: "note" }, h(MessageText, { message: note })),
  ];
  if (collapsed) return h("details", null, h("summary", null, title), content);
  return h("div", { class: "table" }, title && h("p", { class: "title" }, title), content);
}

/** @type {(column: TableBlock["columns"][0], row: number) => Children} */
function renderCell({ cells, tones, is_sample_id }, row) {
  const text = cells[row];
  if (text && tones) return h("span", { class: `badge ${tones[row]}` }, text);
  return text && is_sample_id ? h(SampleLink, { id: text }) : text;
}

/** @param {{chart: ChartBlock, hasHint: boolean}} props */
function ReportChart({ chart: { title, caption, wide, data, layout }, hasHint }) {
  const hasInspector = useContext(InspectorContext);
  const plotRef = useRef(null);

  /** @param {HTMLElement} element */
  async function draw(element) {
    const plot = await drawChart(element, { data, layout });
    plot.on("plotly_click", (/** @type {any} */ { points: [point] }) => {
      const sample = getSampleId(point);
      if (hasInspector && sample) setRouteParams({ sample });
    });
  }

  return h(
    "figure",
    { class: wide ? "wide" : undefined },
    h("p", { class: "title" }, title, h(PlotDownloads, { title, plotRef })),
    h(Plot, { title, draw, plotRef, height: layout.height, isLazy: true }),
    h(
      "figcaption",
      null,
      h(MessageText, { message: caption }),
      hasHint && " Click a point to see its spectrum.",
    ),
  );
}
