// Explore's table of samples, with the actions on the selected ones.

import { h } from "preact";
import { useMemo, useState } from "preact/hooks";
import { getTargetColumns } from "../columns.js";
import { Button } from "../components/button.js";
import { DataGrid } from "../components/data-grid.js";
import { ExclusionsButton, includeSamples, promptForExclusion } from "../components/exclusions.js";
import { DownloadLink } from "../components/plot.js";
import { showToast } from "../components/toast.js";
import { downloadTable } from "../download.js";
import { formatCount, formatNumber } from "../format.js";
import { updateSettings } from "../store.js";

/** @import { GridColumn } from "../components/data-grid.js" */
/** @import { RowSelection } from "./explore-selection.js" */

const MAX_DATA_COLUMNS = 30;

/** @param {{dataset: Dataset, pca: Pca, selection: RowSelection, checks: ScanChecks | undefined}} props */
export function SamplePanel({ dataset, pca, selection, checks }) {
  const [searchText, setSearchText] = useState("");
  const { selectedRows, pinnedRows } = selection;
  const warnings = useMemo(() => getRowWarnings(checks), [checks]);
  const columns = useMemo(() => createColumns(dataset, pca, warnings), [pca, warnings]);
  const selectedSet = useMemo(() => new Set(selectedRows), [selectedRows]);
  const rows = useMemo(() => {
    const term = searchText.trim().toLowerCase();
    return pca.rows
      .filter((row) => dataset.ids[row].toLowerCase().includes(term))
      .sort((first, second) => Number(pinnedRows.has(second)) - Number(pinnedRows.has(first)));
  }, [pca, searchText, pinnedRows]);

  /** @param {import("preact").TargetedEvent<HTMLInputElement>} event */
  function handleSearch({ currentTarget }) {
    setSearchText(currentTarget.value);
    selection.pinSelectedRows();
  }

  function download() {
    const tableRows = pca.rows.map((row) => columns.map(({ getValue }) => getValue(row)));
    return downloadTable(
      "Samples",
      columns.map(({ title }) => title),
      tableRows,
    );
  }

  return h(
    "div",
    { class: "panel samples" },
    h(
      "header",
      null,
      h("p", { class: "title" }, "Samples"),
      h("input", {
        type: "search",
        placeholder: "Find",
        "aria-label": "Find a sample",
        value: searchText,
        onInput: handleSearch,
      }),
      h(
        "span",
        { class: "downloads" },
        h(DownloadLink, { title: "Samples", format: "csv", onClick: download }),
      ),
    ),
    h(DataGrid, {
      label: "Samples",
      columns,
      rows,
      isSelected: (row) => selectedSet.has(row),
      onSelect: selection.selectInPlace,
      scrollResetKey: rows,
    }),
    h(
      "footer",
      null,
      selectedRows.length
        ? h(SelectionActions, { dataset, selection, warnings })
        : h(CheckShortcuts, { selection, checks }),
      h(ExclusionsButton, null),
    ),
  );
}

/**
 * Return the warning of each row that has one. A failed check takes precedence over "duplicate".
 * @param {ScanChecks | undefined} checks
 */
function getRowWarnings(checks) {
  const warnings = new Map(checks?.duplicates.map((row) => [row, "duplicate"]));
  for (const [row, reason] of checks?.reasons.entries() ?? []) {
    if (reason) warnings.set(row, reason);
  }
  return warnings;
}

/** @type {(dataset: Dataset, pca: Pca, warnings: Map<number, string>) => GridColumn[]} */
function createColumns(dataset, pca, warnings) {
  /** @type {(title: string, getText: (row: number) => string | undefined) => GridColumn} */
  const createTextColumn = (title, getText) => ({
    title,
    renderCell: getText,
    getValue: (row) => getText(row) || null,
  });
  /** @type {(title: string, values: NullableNumbers, texts?: string[]) => GridColumn} */
  const createNumberColumn = (title, values, texts) => ({
    title,
    isNumeric: true,
    renderCell: (row) => texts?.[row] ?? formatNumber(values[row]),
    getValue: (row) => values[row],
  });
  const dataColumns = [...new Set([...getTargetColumns(dataset), ...dataset.columns])]
    .slice(0, MAX_DATA_COLUMNS)
    .map(({ name, cells, numbers }) =>
      numbers
        ? createNumberColumn(name, numbers, cells)
        : createTextColumn(name, (row) => cells[row]),
    );
  return [
    createTextColumn("Sample", (row) => dataset.ids[row]),
    ...dataColumns,
    createNumberColumn("T²", pca.t2),
    createNumberColumn("Q", pca.q),
    createTextColumn("Finding", (row) => warnings.get(row)),
  ];
}

/** @param {{dataset: Dataset, selection: RowSelection, warnings: Map<number, string>}} props */
function SelectionActions({ dataset, selection, warnings }) {
  const { selectedRows } = selection;
  const sampleIds = [...new Set(selectedRows.map((row) => dataset.ids[row]))];
  const countText = formatCount(sampleIds.length, "sample");
  const warning = selectedRows.length === 1 ? warnings.get(selectedRows[0]) : undefined;

  async function excludeSamples() {
    const excluded = await promptForExclusion(sampleIds, "Exclude");
    if (!excluded) return;
    const hasTestSet = dataset.columns.some(({ role }) => role === "split");
    const caveat = hasTestSet ? " Any in the test set still count there." : "";
    updateSettings({ excluded }, () =>
      showToast([`Excluded ${countText}.${caveat}`], () => includeSamples(sampleIds)),
    );
  }

  return [
    h(
      "strong",
      { title: warning },
      warning ? `${sampleIds[0]}: ${warning}` : `${countText} selected`,
    ),
    h(Button, { onClick: excludeSamples }, "Exclude…"),
    h(Button, { class: "link", onClick: () => selection.select([], false) }, "Clear"),
  ];
}

/**
 * Buttons that select the anomalous or the duplicate scans.
 * @param {{selection: RowSelection, checks: ScanChecks | undefined}} props
 */
function CheckShortcuts({ selection, checks }) {
  const anomalousRows = selection.rows.filter((row) => checks?.reasons[row]);
  const duplicateRows = checks?.duplicates ?? [];
  if (!anomalousRows.length && !duplicateRows.length) {
    return h("span", { class: "note" }, "Click a row, or ring points in a plot.");
  }
  /** @type {(rows: number[], label: string) => Children} */
  const renderShortcut = (rows, label) =>
    rows.length > 0 &&
    h(Button, { class: "chip caution", onClick: () => selection.select(rows, false) }, label);
  return [
    renderShortcut(anomalousRows, formatCount(anomalousRows.length, "odd scan")),
    renderShortcut(duplicateRows, `${duplicateRows.length} duplicates`),
  ];
}
