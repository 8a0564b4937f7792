// Browser downloads of project files, tables and images.

import { postRequest } from "./api.js";

const OBJECT_URL_LIFETIME_MS = 60_000;

/**
 * Start a download of `content`, which is a blob or a data URL.
 * @type {(content: Blob | string, fileName: string) => void}
 */
export function saveFile(content, fileName) {
  const href = typeof content === "string" ? content : URL.createObjectURL(content);
  Object.assign(document.createElement("a"), { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), OBJECT_URL_LIFETIME_MS);
}

/**
 * Download a project file. `runs/001-fat/report.html` is saved as `001-fat-report.html`.
 * @param {string} path
 */
export async function downloadFile(path) {
  const response = await postRequest("download_file", { path });
  saveFile(await response.blob(), path.split("/").slice(1).join("-") || path);
}

/**
 * Download a table as CSV. The server writes it, and escapes cells that look like formulas.
 * @type {(name: string, columns: string[], rows: unknown[][]) => Promise<void>}
 */
export async function downloadTable(name, columns, rows) {
  const response = await postRequest("format_csv", { columns, rows });
  saveFile(await response.blob(), `${name}.csv`);
}
