// A sortable, virtualized table: only the rows near the viewport are in the DOM.

import { h } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { Button } from "./button.js";

// In pixels. It must equal the height of `.data-grid td` in workbench.css.
const ROW_HEIGHT = 27;
const OVERSCAN_ROWS = 8;
const collator = new Intl.Collator("en", { numeric: true });

/**
 * @typedef {object} GridColumn
 * @property {string} title
 * @property {(row: number) => Children} renderCell
 * @property {(row: number) => string | number | null} getValue The sort key. Null sorts last.
 * @property {boolean} [isNumeric] Aligns the column to the right.
 */

/**
 * @param {object} props
 * @param {string} props.label The accessible name.
 * @param {GridColumn[]} props.columns
 * @param {number[]} props.rows Row indices, in the order shown until the user sorts.
 * @param {(row: number) => boolean} [props.isSelected]
 * @param {(rows: number[], isAdditive: boolean) => void} [props.onSelect]
 * @param {unknown} [props.scrollResetKey] The grid scrolls to the top when this changes.
 */
export function DataGrid({ label, columns, rows, isSelected, onSelect, scrollResetKey }) {
  const containerRef = useRef(/** @type {HTMLDivElement | null} */ (null));
  // The position in `sortedRows` of the last row that was clicked or reached by an arrow key.
  const cursor = useRef(-1);
  const [sort, setSort] = useState({ columnIndex: -1, sign: 1 });
  const [scrollTop, setScrollTop] = useState(0);
  const [height, setHeight] = useState(0);
  const sortColumn = columns[sort.columnIndex];
  const sortedRows = useMemo(
    () => (sortColumn ? sortRows(rows, sortColumn, sort.sign) : rows),
    [rows, sortColumn, sort.sign],
  );
  const getContainer = () => /** @type {HTMLDivElement} */ (containerRef.current);

  useLayoutEffect(() => {
    const container = getContainer();
    const observer = new ResizeObserver(() => setHeight(container.clientHeight));
    observer.observe(container);
    return () => observer.disconnect();
  }, []);

  useLayoutEffect(() => {
    getContainer().scrollTop = 0;
    setScrollTop(0);
    cursor.current = -1;
  }, [scrollResetKey]);

  /** @type {(position: number, event: MouseEvent | KeyboardEvent) => void} */
  function selectPosition(position, { shiftKey, ctrlKey, metaKey }) {
    const anchor = shiftKey && cursor.current >= 0 ? cursor.current : position;
    const range = sortedRows.slice(Math.min(anchor, position), Math.max(anchor, position) + 1);
    cursor.current = position;
    onSelect?.(
      shiftKey ? range.filter((row) => !isSelected?.(row)) : range,
      shiftKey || ctrlKey || metaKey,
    );
  }

  /** @param {KeyboardEvent} event */
  function handleKeyDown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || !rows.length) return;
    event.preventDefault();
    selectPosition(Math.min(rows.length - 1, Math.max(0, cursor.current + step)), event);
    const container = getContainer();
    const rowTop = cursor.current * ROW_HEIGHT;
    // The row must clear the sticky header and a horizontal scroll bar.
    const minScrollTop = rowTop + 2.5 * ROW_HEIGHT - container.clientHeight;
    container.scrollTop = Math.min(rowTop, Math.max(container.scrollTop, minScrollTop));
  }

  const sortDirection = sort.sign > 0 ? "ascending" : "descending";
  const headerCells = columns.map(({ title, isNumeric }, columnIndex) => {
    const isSorted = columnIndex === sort.columnIndex;
    const toggleSort = () => setSort({ columnIndex, sign: isSorted ? -sort.sign : 1 });
    return h(
      "th",
      {
        key: columnIndex,
        class: isNumeric ? "figures" : undefined,
        "aria-sort": isSorted ? sortDirection : undefined,
      },
      h(Button, { class: "plain", onClick: toggleSort }, title),
    );
  });

  const start = Math.min(
    rows.length,
    Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - OVERSCAN_ROWS),
  );
  const end = Math.min(rows.length, start + Math.ceil(height / ROW_HEIGHT) + 2 * OVERSCAN_ROWS);
  const bodyRows = sortedRows.slice(start, end).map((row, offset) =>
    h(
      "tr",
      {
        key: row,
        class: isSelected?.(row) ? "selected" : undefined,
        onClick: (/** @type {MouseEvent} */ event) => selectPosition(start + offset, event),
      },
      columns.map(({ renderCell, isNumeric }, columnIndex) =>
        h("td", { key: columnIndex, class: isNumeric ? "figures" : undefined }, renderCell(row)),
      ),
    ),
  );

  return h(
    "div",
    {
      ref: containerRef,
      class: "data-grid",
      tabIndex: 0,
      role: "group",
      "aria-label": label,
      onScroll: () => setScrollTop(getContainer().scrollTop),
      onKeyDown: handleKeyDown,
    },
    h(
      "table",
      { "aria-label": label },
      h("thead", null, h("tr", null, headerCells)),
      h(
        "tbody",
        null,
        h(Spacer, { rowCount: start }),
        bodyRows,
        h(Spacer, { rowCount: rows.length - end }),
      ),
    ),
  );
}

/** @param {{rowCount: number}} props */
function Spacer({ rowCount }) {
  return h("tr", { style: { height: `${rowCount * ROW_HEIGHT}px` }, "aria-hidden": true });
}

/** @type {(rows: number[], column: GridColumn, sign: number) => number[]} */
function sortRows(rows, { getValue }, sign) {
  return rows.toSorted((firstRow, secondRow) => {
    const [first, second] = [getValue(firstRow), getValue(secondRow)];
    if (first === null || second === null) return Number(first === null) - Number(second === null);
    if (typeof first === "number" && typeof second === "number") return sign * (first - second);
    return sign * collator.compare(String(first), String(second));
  });
}
