// The Explore screen: its toolbar, and the data for its linked plots.

import { h } from "preact";
import { useRef } from "preact/hooks";
import { callApi, fetchFloats } from "../api.js";
import { getTargetColumns } from "../columns.js";
import { Button } from "../components/button.js";
import { CommandBox } from "../components/command.js";
import { DatasetLoader } from "../components/dataset-loader.js";
import { showInfoDialog } from "../components/dialog.js";
import { ExclusionsButton } from "../components/exclusions.js";
import { SelectField } from "../components/fields.js";
import { JobView } from "../components/job.js";
import { NoSpectra } from "../components/placeholders.js";
import { downloadFile } from "../download.js";
import { findJob } from "../jobs.js";
import { renderQuery, useApiQuery, useQuery } from "../query.js";
import { route, setRouteParams } from "../router.js";
import { settings, startJob } from "../store.js";
import { ExploreGrid } from "./explore-plots.js";
import { getPretreatmentSteps, PretreatmentField } from "./explore-pretreatment.js";
import { RangeList, RangeSuggestion } from "./explore-ranges.js";

/** The value of the route parameter `colour` that turns coloring off. */
const NO_COLOR = "-";
const REPORT_FILES = ["explore.html", "scores.csv", "loadings.csv"];

export function ExploreScreen() {
  return h(DatasetLoader, {
    name: "data",
    class: "fill",
    fallback: h(NoSpectra, null),
    render: (dataset, source, key) => h(Explorer, { key, dataset, source }),
  });
}

/** @param {{dataset: Dataset, source: Source}} props */
function Explorer({ dataset, source }) {
  const { ranges, excluded } = settings.value;
  const pretreat = getPretreatmentSteps();
  const query = useExploration(dataset, {
    source,
    ranges,
    excluded: Object.keys(excluded),
    pretreat,
  });
  // The checks are slower than the PCA, so the plots do not wait for them.
  const checksQuery = useApiQuery("get_scan_checks", query.data ? { view: query.data.view } : null);
  const checks = checksQuery.isLoading ? undefined : checksQuery.data;
  const colorColumn = getColorColumn(dataset);

  async function saveReport() {
    const jobNumber = await startJob({ action: "explore", source, ranges, pretreat });
    showInfoDialog("A report on all the spectra", h(ReportFiles, { jobNumber }));
  }

  return h(
    "div",
    { class: "explore" },
    h(
      "div",
      { class: "toolbar" },
      h(SelectField, {
        label: "Colour by",
        options: [[NO_COLOR, "Nothing"], ...dataset.columns.map(({ name }) => name)],
        value: colorColumn?.name ?? NO_COLOR,
        onChange: (name) => setRouteParams({ colour: name }),
      }),
      h(PretreatmentField, null),
      h(RangeList, { axis: dataset.axis }),
      !ranges.length && h(RangeSuggestion, { ranges: checks?.keep, axis: dataset.axis }),
      h(Button, { class: "link align-end", onClick: saveReport }, "Save as a report"),
    ),
    h(
      "div",
      { class: "explore-body", "aria-busy": query.isLoading },
      renderQuery(
        query,
        (exploration) => h(ExploreGrid, { dataset, exploration, checks, colorColumn }),
        "Finding the principal components",
      ),
      query.error && h(ExclusionsButton, null),
    ),
  );
}

/**
 * Load the PCA and the spectra for `view`.
 * @type {(dataset: Dataset, view: ExploreView) => import("../query.js").Query<Exploration>}
 */
function useExploration(dataset, view) {
  // Without a pretreatment the spectra are the same for every view, so they are fetched once.
  const rawValues = useRef(/** @type {Float32Array | null} */ (null));
  async function loadRawValues() {
    rawValues.current ??= await fetchFloats("get_spectra", { source: view.source });
    return rawValues.current;
  }
  return useQuery("exploration", view, async () => {
    const isPretreated = view.pretreat.length > 0;
    const [pca, values] = await Promise.all([
      callApi("get_pca", { view }),
      isPretreated ? fetchFloats("get_pretreated_spectra", { view }) : loadRawValues(),
    ]);
    const { axis, quantity } = isPretreated ? { axis: pca.axis, quantity: "pretreated" } : dataset;
    return { view, pca, spectra: { axis, quantity, values } };
  });
}

/** @param {Dataset} dataset */
function getColorColumn(dataset) {
  const name = route.value.params.colour ?? settings.value.plan.targets[0];
  if (name === NO_COLOR) return undefined;
  return dataset.columns.find((column) => column.name === name) ?? getTargetColumns(dataset)[0];
}

/** @param {{jobNumber: number}} props */
function ReportFiles({ jobNumber }) {
  const job = findJob(jobNumber);
  return h(
    JobView,
    { job },
    job && [
      h("p", null, `It is in ${job.out}, and includes any excluded samples.`),
      h(
        "div",
        { class: "row" },
        REPORT_FILES.map((name) =>
          h(Button, { key: name, onClick: () => downloadFile(`${job.out}/${name}`) }, name),
        ),
      ),
      h(CommandBox, { command: job.command }),
    ],
  );
}
