// The form of a maintenance task: its files, its fields, and the button that starts its job.

import { h } from "preact";
import { Button } from "../components/button.js";
import { CommandPreview } from "../components/command.js";
import { DatasetLoader } from "../components/dataset-loader.js";
import { Dropzone } from "../components/dropzone.js";
import { ErrorBox } from "../components/error-box.js";
import { MessageList } from "../components/message.js";
import { EmptyState, GoToButton } from "../components/placeholders.js";
import { SourceFiles } from "../components/source-files.js";
import { formatCount, formatList } from "../format.js";
import { getFinishedRuns, getModelOptions } from "../jobs.js";
import { useApiQuery } from "../query.js";
import { navigate } from "../router.js";
import { addUpload, hasFiles, hasSameSpectra } from "../sources.js";
import { getSource, jobs, startJob, updateSource } from "../store.js";
import { getSelectedModel } from "./maintain-fields.js";
import { TASKS } from "./maintain-tasks.js";
import { getRegressionTargets } from "./predict-actions.js";

/** @param {{taskName: string}} props */
export function TaskForm({ taskName }) {
  const { description, requires, inputs } = TASKS[taskName];
  if (
    (requires === "run" && !getFinishedRuns().length) ||
    (requires === "model" && !getModelOptions().length)
  ) {
    return h(
      EmptyState,
      { title: "This needs a calibration", text: description },
      h(GoToButton, { screen: "Calibrate" }),
    );
  }
  const lead = h("p", { class: "lead" }, description);
  if (!inputs.length) return [lead, h(TaskControls, { taskName })];
  return [
    lead,
    h(
      "div",
      { class: "source-inputs" },
      inputs.map((input) => h(SourceInput, { key: input.name, ...input })),
    ),
    h(DatasetLoader, {
      name: inputs[0].name,
      render: (dataset) => [h(DatasetSummary, { dataset }), h(TaskControls, { taskName, dataset })],
    }),
  ];
}

/** @param {{taskName: string, dataset?: Dataset}} props */
function TaskControls({ taskName, dataset }) {
  const { inputs, usesTargets, Fields, getOptions, submitLabel, Result } = TASKS[taskName];
  const modelQuery = useApiQuery(
    "describe_model",
    usesTargets ? { path: getSelectedModel() } : null,
  );
  const targets = modelQuery.data ? getRegressionTargets(modelQuery.data) : [];
  // Without the model's targets, the action would lack their limits.
  const disabled = modelQuery.isLoading || Boolean(modelQuery.error);
  const sources = Object.fromEntries(
    inputs.map(({ name, argument = "source" }) => [argument, getSource(name)]),
  );
  const action = { action: taskName, ...sources, ...getOptions(targets) };

  async function startTask() {
    const jobNumber = await startJob(action);
    navigate(Result ? `maintain/${taskName}/${jobNumber}` : `results/${jobNumber}`);
  }

  return [
    h(
      "div",
      { class: "fields wide" },
      h(Fields, { columnNames: dataset?.columns.map(({ name }) => name) ?? [], targets }),
    ),
    h(
      "div",
      { class: "row" },
      h(Button, { class: "primary", disabled, onClick: startTask }, submitLabel),
    ),
    modelQuery.error ? h(ErrorBox, { error: modelQuery.error }) : h(CommandPreview, { action }),
  ];
}

/** @param {{dataset: Dataset}} props */
function DatasetSummary({ dataset: { ids, samples, columns, problems } }) {
  return [
    h(
      "p",
      null,
      h(
        "strong",
        null,
        `${formatCount(ids.length, "spectrum", "spectra")} of ${formatCount(samples, "sample")}`,
      ),
      columns.length > 0 &&
        `, with ${formatList(
          columns.map(({ name }) => name),
          8,
        )}`,
    ),
    h(MessageList, { messages: problems, class: "note" }),
  ];
}

/** @param {import("./maintain-tasks.js").TaskInput} props */
function SourceInput({ name, title, hasReferences }) {
  return h(
    "div",
    { class: "source-input" },
    h(Dropzone, { title, onUpload: (upload) => addTaskUpload(name, upload) }),
    hasFiles(getSource(name)) &&
      h(SourceFiles, {
        name,
        roles: hasReferences ? ["spectra", "references", "axis"] : ["spectra", "axis"],
      }),
  );
}

/**
 * Add `upload` to the source `name`. New spectra replace those that a finished job has used, which
 * would otherwise be counted again.
 * @type {(name: string, upload: Upload) => void}
 */
function addTaskUpload(name, upload) {
  const wasUsed = jobs.value.some(
    ({ action, state }) =>
      state === "done" &&
      [action.source, action.primary].some((source) => hasSameSpectra(getSource(name), source)),
  );
  if (wasUsed && upload.source.spectra.length) updateSource(name, null);
  addUpload(name, upload);
}
