// A job's predictions: cards for the selected scan, above a table of all scans.

import { h } from "preact";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { Button } from "../components/button.js";
import { DataGrid } from "../components/data-grid.js";
import { downloadFile } from "../download.js";
import { formatCount, formatDateTime } from "../format.js";
import {
  formatPredictedValue,
  formatUncertainty,
  OUTCOMES,
  OutcomeBadge,
  PredictionCard,
} from "./prediction-card.js";

/** @import { GridColumn } from "../components/data-grid.js" */
/** @import { Prediction } from "./prediction-card.js" */

const COUNTED_OUTCOMES = ["warning", "outlier", "fail", "undecided"];

/** @param {{job: Job, table: Table, model: ModelView}} props `table` has at least one row. */
export function PredictionTable({ job, table, model }) {
  const isWatch = job.action.action === "watch";
  // The file has one row for each target of each scan.
  const rowsPerScan = model.targets.length;
  const getScanIndex = (/** @type {number} */ row) => Math.floor(row / rowsPerScan);
  const predictions = useMemo(() => parsePredictions(table), [table]);
  const columns = useMemo(() => createColumns(predictions, model), [predictions, model]);
  const [clickedScan, setClickedScan] = useState(/** @type {number | null} */ (null));
  // An object, so that a second click on the same outcome also scrolls to the top.
  const [pinned, setPinned] = useState({ outcome: "" });
  // A watch shows each new scan as it arrives.
  useLayoutEffect(() => {
    setClickedScan(null);
    setPinned((previous) => (previous.outcome ? { outcome: "" } : previous));
  }, [table.total]);
  const scanIndex = clickedScan ?? (isWatch ? getScanIndex(predictions.length - 1) : 0);

  const rows = useMemo(() => {
    const indices = isWatch ? [...predictions.keys()].reverse() : [...predictions.keys()];
    if (!pinned.outcome) return indices;
    const getRank = (/** @type {number} */ row) =>
      hasOutcome(predictions[row], pinned.outcome) ? 0 : 1;
    return indices.sort((first, second) => getRank(first) - getRank(second));
  }, [predictions, pinned]);

  const outcomeButtons = COUNTED_OUTCOMES.map((outcome) => {
    const count = predictions.filter((prediction) => hasOutcome(prediction, outcome)).length;
    const { tone, label } = OUTCOMES[outcome];
    return (
      count > 0 &&
      h(
        Button,
        {
          key: outcome,
          class: `chip ${tone}`,
          title: "List these first",
          onClick: () => setPinned({ outcome }),
        },
        `${count} × ${label.toLowerCase()}`,
      )
    );
  });
  const cards = predictions
    .slice(scanIndex * rowsPerScan, (scanIndex + 1) * rowsPerScan)
    .map((prediction) =>
      h(PredictionCard, {
        prediction,
        unit: getUnit(model, prediction),
        limits: job.action.routine.limits[prediction.target],
      }),
    );

  return [
    h("div", { class: "prediction-cards", role: "status" }, cards),
    h(
      "div",
      { class: "panel result-table" },
      h(
        "header",
        null,
        h("p", { class: "title" }, formatCount(table.total, "result")),
        outcomeButtons,
        table.total > rows.length &&
          h("span", { class: "note" }, `the last ${rows.length.toLocaleString("en")} are listed`),
        h(
          Button,
          { class: "link align-end", onClick: () => downloadFile(job.out) },
          "Download CSV",
        ),
      ),
      h(DataGrid, {
        label: "Predictions",
        columns,
        rows,
        isSelected: (row) => getScanIndex(row) === scanIndex,
        onSelect: ([row]) => row !== undefined && setClickedScan(getScanIndex(row)),
        scrollResetKey: pinned,
      }),
    ),
  ];
}

/** @type {(table: Table) => Prediction[]} */
function parsePredictions({ columns, rows }) {
  return rows.map((cells) => {
    const prediction = Object.fromEntries(columns.map((name, index) => [name, cells[index]]));
    // A class is checked against its claimed label, as a quantity is against its limits.
    return { ...prediction, spec: prediction.spec || prediction.claim };
  });
}

/** @type {(prediction: Prediction, outcome: string) => boolean} */
function hasOutcome({ status, spec }, outcome) {
  return status === outcome || spec === outcome;
}

/** @type {(model: ModelView, prediction: Prediction) => string} */
function getUnit(model, { target }) {
  return model.targets.find(({ name }) => name === target)?.unit ?? "";
}

/** @type {(predictions: Prediction[], model: ModelView) => GridColumn[]} */
function createColumns(predictions, model) {
  /** @type {(title: string, name: string, render?: (prediction: Prediction) => Children) => GridColumn} */
  const createColumn = (title, name, render = (prediction) => prediction[name]) => ({
    title,
    renderCell: (row) => render(predictions[row]),
    getValue(row) {
      const text = predictions[row][name];
      if (!text) return null;
      return Number.isFinite(Number(text)) ? Number(text) : text;
    },
  });
  /** @param {Prediction} prediction */
  const formatResult = (prediction) =>
    `${formatPredictedValue(prediction, "predicted")} ${getUnit(model, prediction)}`.trim();
  const hasIntervals = predictions.some(({ lower }) => lower);
  const hasSpecification = predictions.some(({ spec }) => spec);
  return [
    createColumn("Sample", "sample"),
    model.targets.length > 1 && createColumn("Of", "target"),
    { ...createColumn("Result", "predicted", formatResult), isNumeric: hasIntervals },
    createColumn(hasIntervals ? "95% interval" : "Certainty", "lower", formatUncertainty),
    createColumn("Status", "status", ({ status }) => h(OutcomeBadge, { outcome: status })),
    hasSpecification &&
      createColumn("Specification", "spec", ({ spec }) => h(OutcomeBadge, { outcome: spec })),
    "time" in predictions[0] && createColumn("Time", "time", ({ time }) => formatDateTime(time)),
    createColumn("Remark", "reason"),
  ].filter((column) => column !== false);
}
