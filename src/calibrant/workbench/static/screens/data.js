// The Data screen: the calibration's files, a summary of them, and the possible targets.

import { h } from "preact";
import { useMemo } from "preact/hooks";
import { getExtent } from "../../../report/page/plots/arrays.js";
import { createColorScale } from "../../../report/page/plots/colors.js";
import { drawSpectra } from "../../../report/page/plots/spectra.js";
import { callApi, fetchFloats } from "../api.js";
import { getTargetColumns } from "../columns.js";
import { Button } from "../components/button.js";
import { DatasetLoader } from "../components/dataset-loader.js";
import { Dropzone } from "../components/dropzone.js";
import { MessageList } from "../components/message.js";
import { Legend, Plot } from "../components/plot.js";
import { SourceFiles } from "../components/source-files.js";
import { TargetCard } from "../components/target-card.js";
import { Tiles } from "../components/tiles.js";
import { formatCount, formatLabel, formatList, formatRange } from "../format.js";
import { activateModel } from "../jobs.js";
import { renderQuery, useQuery } from "../query.js";
import { navigate } from "../router.js";
import { addUpload, hasFiles } from "../sources.js";
import { getSource, updateSettings, updateSource } from "../store.js";

const FORMATS = "OPUS, OMNIC, SPC, JCAMP-DX, ASD, MATLAB, Excel, CSV and most vendors' exports";

export function DataScreen() {
  return h("div", { class: "fill" }, h(hasFiles(getSource("data")) ? ProjectData : Welcome, null));
}

/** @param {Upload} upload */
function handleUpload(upload) {
  if (upload.model) activateModel(upload.model);
  else addUpload("data", upload);
}

function Welcome() {
  const loadDemo = async () => updateSource("data", { spectra: [await callApi("copy_demo")] });
  return h(
    "div",
    { class: "welcome" },
    h("h1", null, "From spectra to a calibration you can trust"),
    h(
      "p",
      { class: "lead" },
      "Start with your scans and the laboratory's results. Everything stays on this computer.",
    ),
    h(Dropzone, {
      title: "Drop spectra and reference values here",
      hint: `One table, or a folder of scans with a sheet of results. ${FORMATS}.`,
      variant: "large",
      onUpload: handleUpload,
    }),
    h(
      "div",
      { class: "row center" },
      h("span", { class: "note" }, "No data at hand?"),
      h(Button, { class: "primary", onClick: loadDemo }, "Try the demo: fat in meat"),
    ),
  );
}

function ProjectData() {
  return h(
    "div",
    { class: "split" },
    h(
      "aside",
      null,
      h(SourceFiles, {
        name: "data",
        roles: ["spectra", "references", "test", "axis"],
        resetPatch: { ranges: null, excluded: null, plan: null },
      }),
      h(Dropzone, { title: "Drop more files here", onUpload: handleUpload }),
    ),
    h(DatasetLoader, {
      name: "data",
      class: "content",
      render: (dataset, source, key) => h(DatasetSummary, { key, dataset, source }),
      fallback: h(
        "div",
        { class: "callout neutral" },
        h("p", { class: "headline" }, "These are reference values"),
        h("p", null, "Now add the spectra that belong to them."),
      ),
    }),
  );
}

/** @param {Column} column */
function selectTarget(column) {
  updateSettings({ plan: { targets: [column.name], kind: null, genuine: null } });
  navigate("calibrate");
}

/** @param {{dataset: Dataset, source: Source}} props */
function DatasetSummary({ dataset, source }) {
  const targets = getTargetColumns(dataset);
  return [
    h(Tiles, { tiles: createTiles(dataset) }),
    dataset.problems.length > 0 &&
      h(
        "div",
        { class: "callout caution compact" },
        h("p", { class: "title" }, "Worth a look"),
        h(MessageList, { messages: dataset.problems }),
      ),
    h("h2", null, targets.length ? "What should the model predict?" : "No reference values yet"),
    targets.length
      ? h(
          "div",
          { class: "cards" },
          targets.map((column) =>
            h(TargetCard, { key: column.name, column, onClick: () => selectTarget(column) }),
          ),
        )
      : h(
          "p",
          null,
          "To calibrate, drop a sheet with a column of sample names and a column for each result. You can explore the spectra without one.",
        ),
    h(SpectraPreview, { dataset, source, colorColumn: targets[0] }),
  ];
}

/** @type {(dataset: Dataset) => Tile[]} */
function createTiles({ ids, samples, axis, quantity }) {
  return [
    [
      "Spectra",
      ids.length.toLocaleString("en"),
      ids.length > samples ? "some are repeat scans" : "one for each sample",
    ],
    ["Samples", samples.toLocaleString("en"), formatList([...new Set(ids)], 2)],
    [
      "Axis",
      formatRange(getExtent(axis.positions), axis),
      formatCount(axis.positions.length, "point"),
    ],
    [
      "Signal",
      formatLabel(quantity ?? "not stated"),
      quantity ? "as the files say" : "a calibration can do without",
    ],
  ];
}

/** @param {{dataset: Dataset, source: Source, colorColumn?: Column}} props */
function SpectraPreview({ dataset, source, colorColumn }) {
  const query = useQuery("spectra", source, () => fetchFloats("get_spectra", { source }));
  const { getColor, legend } = useMemo(() => createColorScale(colorColumn), [colorColumn]);
  const selection = { rows: [...dataset.ids.keys()], selectedRows: [], getColor };
  return h(
    "div",
    { class: "panel preview" },
    h(
      "header",
      null,
      h(
        "p",
        { class: "title" },
        colorColumn ? `Spectra, coloured by ${colorColumn.name}` : "Spectra",
      ),
      h(Legend, { legend }),
      h("a", { class: "align-end", href: "#/explore" }, "Look closer in Explore"),
    ),
    renderQuery(query, (values) =>
      h(Plot, {
        title: "All spectra",
        draw: (element) => drawSpectra(element, { ...dataset, values }, selection),
      }),
    ),
  );
}
