// Content that depends on a source's files, and recovery from an error in reading them.

import { h } from "preact";
import { callApi, SERVER_UNREACHABLE } from "../api.js";
import { formatFileName } from "../format.js";
import { renderQuery } from "../query.js";
import { reloadSources, setReadOption, useDataset } from "../sources.js";
import { getSource, updateSource } from "../store.js";
import { Button } from "./button.js";
import { UploadButton } from "./dropzone.js";
import { ErrorBox } from "./error-box.js";

/**
 * Read the source `name`, and render its dataset or the read error.
 * @param {object} props
 * @param {string} props.name
 * @param {(dataset: Dataset, source: Source, key: string | undefined) => Children} props.render
 *   `key` changes each time that the files have been read.
 * @param {Children} [props.fallback] Shown while the source has no spectra.
 * @param {string} [props.class]
 */
export function DatasetLoader({ name, render, fallback, class: className }) {
  const query = useDataset(name);
  function renderContent() {
    const { error } = query;
    if (!getSource(name).spectra.length) return fallback;
    if (error && error.code !== SERVER_UNREACHABLE) return h(ReadError, { name, error });
    return renderQuery(
      query,
      ({ dataset, source }) => render(dataset, source, query.key),
      "Reading the files",
    );
  }
  return h("div", { class: className, "aria-busy": query.isLoading }, renderContent());
}

/** @param {{name: string, error: ErrorDetails}} props */
function ReadError({ name, error }) {
  const { option } = error;
  const path = error.source ?? "";
  const { spectra, references } = getSource(name);
  const otherSpectra = spectra.filter((other) => other !== path);
  const isListed = spectra.includes(path);
  const isInUploadDirectory = /^data\/\d+\/./.test(path);
  const isRemovable = path !== references && (isListed || isInUploadDirectory);
  const mayHoldReferences =
    isRemovable && !references && !option && /\.(csv|txt|tsv|xls.?|ods)$/i.test(path);

  async function removeFile() {
    if (isListed) return updateSource(name, { spectra: otherSpectra });
    await callApi("exclude_file", { path });
    reloadSources();
  }

  return h(ErrorBox, {
    error,
    onSetOption: (key, value) => setReadOption(name, key, value),
    buttons: [
      option === "axis" &&
        h(UploadButton, {
          label: "Choose the file of positions",
          onUpload: (axisPath) => setReadOption(name, "axis", axisPath),
        }),
      isRemovable && h(Button, { onClick: removeFile }, `Leave out ${formatFileName(path)}`),
      mayHoldReferences &&
        h(
          Button,
          { onClick: () => updateSource(name, { spectra: otherSpectra, references: path }) },
          "It holds reference values",
        ),
      !option && h(Button, { class: "link", onClick: reloadSources }, "Try again"),
    ],
  });
}
