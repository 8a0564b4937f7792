// Copying files from the browser into the project.

import { ApiError, callApi, uploadFile } from "./api.js";

/** @typedef {[relativePath: string, file: File]} UploadEntry */
/** @typedef {{done: number, total: number}} UploadProgress */

const MAX_CONCURRENT_UPLOADS = 6;

/**
 * Upload `entries` into a new directory of the project, and return its path.
 * @type {(entries: UploadEntry[], onProgress: (progress: UploadProgress) => void) => Promise<string>}
 */
export async function uploadFiles(entries, onProgress) {
  const { folder: directory, limit: maxBytes } = await callApi("create_upload_directory");
  const oversized = entries.find(([, file]) => file.size > maxBytes);
  if (oversized) {
    const limit = `${(maxBytes / 1e6).toLocaleString("en")} MB`;
    const message = `${oversized[0]} is over the limit of ${limit} for one file. Use its folder where it is.`;
    throw new ApiError({ message });
  }
  let done = 0;
  onProgress({ done, total: entries.length });
  const queue = entries.values();
  async function runWorker() {
    for (const [path, file] of queue) {
      await uploadFile(`${directory}/${path}`, file);
      done += 1;
      onProgress({ done, total: entries.length });
    }
  }
  // Every worker ends before a failure is thrown, so that no progress is reported after it.
  const workers = Array.from({ length: MAX_CONCURRENT_UPLOADS }, runWorker);
  await Promise.allSettled(workers);
  await Promise.all(workers);
  return directory;
}

/**
 * List the files of a drop, including those inside dropped directories.
 * @type {(transfer: DataTransfer) => Promise<UploadEntry[]>}
 */
export async function listDroppedFiles(transfer) {
  const items = [...transfer.items].filter(({ kind }) => kind === "file");
  const lists = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    const file = /** @type {File} */ (item.getAsFile());
    return entry ? listEntryFiles(entry) : [/** @type {UploadEntry} */ ([file.name, file])];
  });
  return (await Promise.all(lists)).flat();
}

/** @type {(entry: FileSystemEntry) => Promise<UploadEntry[]>} */
async function listEntryFiles(entry) {
  if (entry.isFile) {
    const fileEntry = /** @type {FileSystemFileEntry} */ (entry);
    const file = await new Promise((resolve, reject) => fileEntry.file(resolve, reject));
    return [[entry.fullPath.slice(1), file]];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const lists = [];
  // Chromium's `readEntries` returns at most 100 entries per call, and none at the end.
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return lists.flat();
    lists.push(...(await Promise.all(batch.map(listEntryFiles))));
  }
}
