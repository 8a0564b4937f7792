// The selection of rows that Explore's plots and table share.

import { batch, signal } from "@preact/signals";
import { createColorScale } from "../../../report/page/plots/colors.js";

/**
 * The selected rows and their colors, in the form that the plot functions take.
 *
 * `selectedRows` and `pinnedRows` read signals, so a component that uses them follows their changes.
 */
export class RowSelection {
  #sampleIds;
  #storageKey;
  #selectedRows;
  #pinnedRows;
  /** @type {Column | undefined} */
  #colorColumn;
  #colorScale = createColorScale(undefined);

  /**
   * Restore the selection that this tab last made in the files of `source`.
   * @param {Dataset} dataset
   * @param {Source} source
   * @param {number[]} rows The rows that are not excluded.
   */
  constructor(dataset, source, rows) {
    this.rows = rows;
    this.#sampleIds = dataset.ids;
    this.#storageKey = JSON.stringify([source, dataset.ids.length]);
    /** @type {number[]} */
    const storedRows = JSON.parse(sessionStorage.getItem(this.#storageKey) ?? "[]");
    const includedRows = new Set(rows);
    this.#selectedRows = signal(storedRows.filter((row) => includedRows.has(row)));
    this.#pinnedRows = signal(new Set(this.#selectedRows.peek()));
  }

  get selectedRows() {
    return this.#selectedRows.value;
  }

  /** The rows that the table lists first. Clicks in the table leave them alone, so no row moves. */
  get pinnedRows() {
    return this.#pinnedRows.value;
  }

  get legend() {
    return this.#colorScale.legend;
  }

  /** @param {Column | undefined} column */
  setColorColumn(column) {
    if (column === this.#colorColumn) return;
    this.#colorColumn = column;
    this.#colorScale = createColorScale(column, (level) => this.#selectLevel(level));
  }

  /** @param {number} row */
  getColor = (row) => this.#colorScale.getColor(row);

  /** @param {number} row */
  getLabel = (row) => {
    const column = this.#colorColumn;
    return this.#sampleIds[row] + (column ? ` · ${column.name} ${column.cells[row]}` : "");
  };

  /**
   * Select `rows` and move the selection to the top of the table.
   * @type {(rows: number[], isAdditive: boolean) => void}
   */
  select = (rows, isAdditive) =>
    batch(() => {
      this.selectInPlace(rows, isAdditive);
      this.pinSelectedRows();
    });

  /**
   * Select `rows`, or with `isAdditive` add them. Adding one row that is selected deselects it.
   * @type {(rows: number[], isAdditive: boolean) => void}
   */
  selectInPlace = (rows, isAdditive) => {
    const previous = isAdditive ? this.selectedRows : [];
    const isDeselecting = rows.length === 1 && previous.includes(rows[0]);
    this.#selectedRows.value = isDeselecting
      ? previous.filter((row) => row !== rows[0])
      : [...new Set([...previous, ...rows])];
    sessionStorage.setItem(this.#storageKey, JSON.stringify(this.selectedRows));
  };

  pinSelectedRows() {
    this.#pinnedRows.value = new Set(this.selectedRows);
  }

  /** @param {string} level A value of the color column. */
  #selectLevel(level) {
    const cells = this.#colorColumn?.cells;
    this.select(
      this.rows.filter((row) => cells?.[row] === level),
      false,
    );
  }
}
