// The results of the maintenance tasks that write no report.

import { h } from "preact";
import { Button } from "../components/button.js";
import { DataGrid } from "../components/data-grid.js";
import { downloadFile } from "../download.js";
import { formatLabel } from "../format.js";
import { activateModel } from "../jobs.js";
import { renderQuery, useApiQuery } from "../query.js";

/** @param {{job: Job}} props */
export function TransferResult({ job }) {
  return renderQuery(useApiQuery("read_output", { number: job.number }), (output) => [
    h(
      "div",
      { class: "callout good" },
      h("p", { class: "headline" }, "The model was transferred"),
      h("p", null, output.split("\n")[0]),
    ),
    h(
      "div",
      { class: "row" },
      h(Button, { class: "primary", onClick: () => activateModel(job.out) }, "Use this model"),
      h(Button, { onClick: () => downloadFile(job.out) }, "Download it"),
    ),
  ]);
}

/** @param {{job: Job}} props */
export function ExportResult({ job }) {
  return h(
    "div",
    { class: "callout good" },
    h("p", { class: "headline" }, "The equation is ready"),
    h(
      "div",
      { class: "row" },
      h(Button, { class: "primary", onClick: () => downloadFile(job.out) }, "Download CSV"),
    ),
  );
}

/** @param {{job: Job}} props */
export function ChooseResult({ job }) {
  const title = "Send these to the laboratory, first ones first";
  return renderQuery(useApiQuery("read_table", { path: job.out }), (table) =>
    h(
      "div",
      { class: "panel result-table tall" },
      h(
        "header",
        null,
        h("p", { class: "title" }, title),
        h(
          Button,
          { class: "link align-end", onClick: () => downloadFile(job.out) },
          "Download CSV",
        ),
      ),
      h(DataGrid, { label: title, columns: createColumns(table), rows: [...table.rows.keys()] }),
    ),
  );
}

/**
 * Return columns that show long decimals to three digits. The first column has sample IDs.
 * @type {(table: Table) => import("../components/data-grid.js").GridColumn[]}
 */
function createColumns({ columns, rows }) {
  return columns.map((name, columnIndex) => ({
    title: formatLabel(name),
    getValue: (row) => rows[row][columnIndex],
    renderCell(row) {
      const text = rows[row][columnIndex];
      return columnIndex > 0 && /^-?\d+\.\d{5,}/.test(text) ? Number(text).toPrecision(3) : text;
    },
  }));
}
