// A source is a named set of input files with their read options. `data` is the calibration's.

import { signal } from "@preact/signals";
import { callApi } from "./api.js";
import { useQuery } from "./query.js";
import { getSource, updateSource } from "./store.js";

/** Incremented to read the files again when they have changed but the settings have not. */
const reloadCount = signal(0);

export function reloadSources() {
  reloadCount.value += 1;
}

/**
 * Load the description of the source `name`, if it has spectra.
 *
 * The result holds the source that it describes, which lags the settings while the next one loads.
 * @param {string} name
 */
export function useDataset(name) {
  const source = getSource(name);
  return useQuery(
    "dataset",
    source.spectra.length ? [source, reloadCount.value] : null,
    async () => ({
      source,
      dataset: await callApi("describe_dataset", { source }),
    }),
  );
}

/** @param {Source} source */
export function hasFiles(source) {
  return Boolean(source.spectra.length || source.references);
}

/** @type {(first: Source, second: Source | undefined) => boolean} */
export function hasSameSpectra(first, second) {
  return String(first.spectra) === String(second?.spectra);
}

/**
 * Add uploaded spectra to the source `name`. An uploaded reference table replaces the source's.
 * @type {(name: string, upload: Upload) => void}
 */
export function addUpload(name, { source }) {
  const previous = getSource(name);
  updateSource(name, {
    spectra: [...new Set([...previous.spectra, ...source.spectra])],
    references: source.references ?? previous.references,
  });
}

/**
 * Set a read option of the source `name`. An empty or false `value` removes it.
 * @type {(name: string, option: string, value: string | boolean) => void}
 */
export function setReadOption(name, option, value) {
  updateSource(name, { reading: { [option]: value || null } });
}
