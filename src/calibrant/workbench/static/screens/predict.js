// The Predict screen: the active model, and the ways to give it scans.

import { h } from "preact";
import { callApi } from "../api.js";
import { Button } from "../components/button.js";
import { showInfoDialog } from "../components/dialog.js";
import { pickDirectory } from "../components/directory-picker.js";
import { Dropzone, UploadButton } from "../components/dropzone.js";
import { requireValidFields, SelectField } from "../components/fields.js";
import { MenuItem } from "../components/menu.js";
import { EmptyState, GoToButton } from "../components/placeholders.js";
import { formatDateTime, formatFileName } from "../format.js";
import {
  activateModel,
  findJob,
  findRunByModel,
  formatPrimaryMetric,
  formatRunTitle,
  getFinishedRuns,
  getJobs,
  getModelOptions,
  getModelPath,
} from "../jobs.js";
import { renderQuery, useQuery } from "../query.js";
import { route } from "../router.js";
import { getSource, settings, updateSettings } from "../store.js";
import { startPrediction } from "./predict-actions.js";
import { PredictionJob } from "./predict-job.js";
import { PredictionSettings } from "./predict-settings.js";

export function PredictScreen() {
  const path = settings.value.routine.model;
  const query = useQuery("active_model", path, async () => ({
    ...(await callApi("describe_model", { path })),
    path: String(path),
  }));
  return h(
    "div",
    { class: "fill predict" },
    path && h(ModelToolbar, { path }),
    h(
      "div",
      { class: "fill" },
      path
        ? renderQuery(query, (model) => h(PredictionView, { model }), "Opening the model")
        : h(NoModel, null),
    ),
  );
}

/** @param {{path: string}} props */
function ModelToolbar({ path }) {
  const metrics = findRunByModel(path)?.summary?.targets.map(
    (target) =>
      `${target.name}: ${target.usable ? formatPrimaryMetric(target) : "no usable model"}`,
  );

  async function showDetails() {
    const { text } = await callApi("describe_model", { path });
    await showInfoDialog("The model in use", h("pre", null, text));
  }

  return h(
    "div",
    { class: "toolbar" },
    h(SelectField, {
      label: "Model in use",
      options: getModelOptions(),
      value: path,
      onChange: (model) => updateSettings({ routine: { model } }),
    }),
    h("span", { class: "note" }, metrics?.join(" · ")),
    h(Button, { class: "link", onClick: showDetails }, "Details"),
    h("span", { class: "align-end" }, h(OpenModelButton, null)),
  );
}

function OpenModelButton() {
  /** @param {string} path */
  async function openModel(path) {
    // This throws for a file that is not a valid model, so that the active one stays.
    await callApi("describe_model", { path });
    activateModel(path);
  }
  return h(UploadButton, { label: "Open a model file", onUpload: openModel });
}

function NoModel() {
  const [latestRun] = getFinishedRuns();
  const text = latestRun
    ? "Choose the model that routine results should come from."
    : "Calibrate first, or open a model that someone gave you.";
  return h(
    EmptyState,
    { title: "No model is in use", text },
    latestRun
      ? h(
          Button,
          { class: "primary", onClick: () => activateModel(getModelPath(latestRun)) },
          `Use ${formatRunTitle(latestRun)}`,
        )
      : h(GoToButton, { screen: "Calibrate" }),
    h(OpenModelButton, null),
  );
}

/** @param {{model: ActiveModel}} props */
function PredictionView({ model }) {
  const predictionJobs = getJobs("predict", "watch");
  const job = findJob(Number(route.value.segments[1]) || predictionJobs[0]?.number);

  /** @param {Upload} upload */
  function handleUpload({ model: modelPath, source }) {
    if (modelPath) return activateModel(modelPath);
    // A file that was classified as a reference table is tried too, so that its error is shown.
    const spectra = source.spectra.length ? source.spectra : [source.references ?? ""];
    return startPrediction(model, "predict", spectra);
  }

  async function watchDirectory() {
    requireValidFields();
    const directory = await pickDirectory();
    if (directory) await startPrediction(model, "watch", [directory]);
  }

  return h(
    "div",
    { class: "split" },
    h(
      "aside",
      null,
      h(
        Dropzone,
        { title: "Drop scans here", variant: "prominent", onUpload: handleUpload },
        h(Button, { onClick: watchDirectory }, "Watch a folder…"),
      ),
      h(PredictionSettings, { model }),
      predictionJobs.length > 0 && [
        h("p", { class: "label" }, "Recent"),
        h(
          "ul",
          { class: "menu" },
          predictionJobs.map((item) =>
            h(RecentJob, { key: item.number, job: item, isCurrent: item === job }),
          ),
        ),
      ],
    ),
    h(
      "div",
      { key: job?.number, class: "content" },
      job ? h(PredictionJob, { job, model }) : h(NoPredictions, { model }),
    ),
  );
}

/** @param {{job: Job, isCurrent: boolean}} props */
function RecentJob({ job: { number, action, created, state }, isCurrent }) {
  const isWatching = state === "running" && action.action === "watch";
  return h(
    MenuItem,
    { path: `predict/${number}`, isCurrent },
    h("span", null, isWatching && "Watching ", formatFileName(action.source.spectra[0])),
    h("small", null, formatDateTime(created)),
  );
}

/** @param {{model: ActiveModel}} props */
function NoPredictions({ model }) {
  const { spectra, reading } = getSource("data");
  return h(
    EmptyState,
    {
      title: "Results appear here",
      text: "Each scan gets its value, a 95% interval, and a status that says whether to trust it.",
    },
    spectra.length > 0 &&
      h(
        Button,
        { class: "link", onClick: () => startPrediction(model, "predict", spectra, reading) },
        "Try it on this project's spectra",
      ),
  );
}
