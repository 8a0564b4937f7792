// The maintenance tasks. Each has the name of the server's action that it starts.

import { h } from "preact";
import { DownloadableReport } from "../components/report.js";
import { getFinishedRuns, getModelOptions } from "../jobs.js";
import { getOptionLabel } from "../options.js";
import {
  getNumberParam,
  getParam,
  getSelectedModel,
  getSelectedRun,
  ModelField,
  ParamCheckbox,
  ParamNumber,
  ParamSelect,
  RunField,
} from "./maintain-fields.js";
import { ChooseResult, ExportResult, TransferResult } from "./maintain-results.js";

/**
 * @typedef {object} TaskInput A set of files that a task takes.
 * @property {string} name The source that holds them.
 * @property {string} title That of the drop zone.
 * @property {boolean} [hasReferences]
 * @property {string} [argument] The action's argument that gets them, by default `source`.
 */

/**
 * @typedef {object} Task
 * @property {string} title
 * @property {string} description
 * @property {string} submitLabel
 * @property {"model" | "run"} [requires] What the project must have for the form to be shown.
 * @property {TaskInput[]} inputs The fields are shown once the first has been read.
 * @property {boolean} [usesTargets] Whether to load `targets`, the selected model's quantities.
 * @property {(props: {columnNames: string[], targets: ModelView["targets"]}) => Children} Fields
 * @property {(targets: ModelView["targets"]) => object} getOptions The action's other arguments.
 * @property {(props: {job: Job}) => Children} [Result] Without it, the job is a run under Results.
 * @property {boolean} [resultHasNotes] Whether `Result` already shows the job's notes.
 */

/** The value of the route parameter `model` that chooses samples without a model. */
const NO_MODEL = "-";
const DEFAULT_SAMPLE_COUNT = 20;

/**
 * Return a field for the limit `option` of each target. Its route parameter is `option.target`.
 * @type {(option: string, targets: ModelView["targets"]) => Children}
 */
function renderLimitFields(option, targets) {
  const label = getOptionLabel(option);
  return targets.map(({ name, unit }) =>
    h(ParamNumber, {
      key: name,
      name: `${option}.${name}`,
      label: targets.length > 1 ? `${label} for ${name}` : label,
      unit,
    }),
  );
}

/**
 * Return the limit `option` of the only target, or the limits that are set by target name.
 * @type {(option: string, targets: ModelView["targets"]) => number | object | null}
 */
function getLimits(option, targets) {
  if (targets.length === 1) return getNumberParam(`${option}.${targets[0].name}`);
  const entries = targets.map(({ name }) => [name, getNumberParam(`${option}.${name}`)]);
  return Object.fromEntries(entries.filter(([, limit]) => limit !== null));
}

/** @type {Task} */
const VALIDATE_TASK = {
  title: "Validate",
  description:
    "Does the model still agree with the laboratory? New samples with reference values give a pass or fail, and a control chart.",
  submitLabel: "Validate",
  requires: "model",
  inputs: [
    { name: "validate", title: "Drop new scans and their reference values", hasReferences: true },
  ],
  usesTargets: true,
  Fields({ columnNames, targets }) {
    return [
      h(ModelField, null),
      h(ParamSelect, { name: "date", options: [["", "The order of the files"], ...columnNames] }),
      h(ParamSelect, {
        name: "group",
        label: "Replicates share",
        options: [["", "Their sample name"], ...columnNames],
      }),
      h(ParamSelect, {
        name: "by",
        options: [
          ["", "Instrument, if there is such a column"],
          ["none", "Nothing: all samples together"],
          ...columnNames,
        ],
      }),
      renderLimitFields("max_rmsep", targets),
      renderLimitFields("max_bias", targets),
      h(ParamCheckbox, { name: "resample" }),
    ];
  },
  getOptions: (targets) => ({
    model: getSelectedModel(),
    date: getParam("date"),
    date_order: getParam("date_order"),
    group: getParam("group"),
    by: getParam("by"),
    max_rmsep: getLimits("max_rmsep", targets),
    max_bias: getLimits("max_bias", targets),
    resample: Boolean(getParam("resample")),
  }),
  Result: ({ job }) => h(DownloadableReport, { job, fileName: "validation.html" }),
  resultHasNotes: true,
};

/** @type {Task} */
const DRIFT_TASK = {
  title: "Watch for drift",
  description:
    "Are routine spectra moving away from the calibration? This control chart needs no reference values. A watched folder has its own, under Predict.",
  submitLabel: "Draw the chart",
  requires: "model",
  inputs: [{ name: "drift", title: "Drop routine scans" }],
  Fields: ({ columnNames }) => [
    h(ModelField, null),
    h(ParamSelect, { name: "date", options: [["", "The time of each scan"], ...columnNames] }),
    h(ParamCheckbox, { name: "resample" }),
  ],
  getOptions: () => ({
    model: getSelectedModel(),
    date: getParam("date"),
    resample: Boolean(getParam("resample")),
  }),
  Result: ({ job }) => h(DownloadableReport, { job, fileName: "drift.html" }),
};

/** @type {Task} */
const CHOOSE_TASK = {
  title: "Choose samples",
  description:
    "Which scans are most worth sending to the laboratory? With a model, those that fill its gaps.",
  submitLabel: "Choose",
  inputs: [{ name: "choose", title: "Drop the scans to choose from" }],
  Fields: () => [
    h(ParamNumber, { name: "count", defaultValue: DEFAULT_SAMPLE_COUNT }),
    h(ParamSelect, {
      name: "model",
      label: "To improve",
      options: [[NO_MODEL, "No model: start a new one"], ...getModelOptions()],
      value: getSelectedModel() ?? NO_MODEL,
    }),
  ],
  getOptions: () => ({
    count: getNumberParam("count") ?? DEFAULT_SAMPLE_COUNT,
    model: getSelectedModel() === NO_MODEL ? null : getSelectedModel(),
  }),
  Result: ChooseResult,
};

/** @type {Task} */
const UPDATE_TASK = {
  title: "Update",
  description:
    "Add newly analysed samples to a run. The result is a new run, compared with the old one.",
  submitLabel: "Update",
  requires: "run",
  inputs: [
    { name: "update", title: "Drop new scans and their reference values", hasReferences: true },
  ],
  Fields: () => [h(RunField, null), h(ParamCheckbox, { name: "resample" })],
  getOptions: () => ({ run: getSelectedRun(), resample: Boolean(getParam("resample")) }),
};

/** @type {Task} */
const TRANSFER_TASK = {
  title: "Transfer",
  description:
    "Move a model to another instrument, from a few samples scanned on both, or on the new one with reference values.",
  submitLabel: "Transfer",
  requires: "model",
  inputs: [
    { name: "transfer", title: "Drop scans from the new instrument", hasReferences: true },
    {
      name: "primary",
      title: "Drop the same samples from the model's own instrument",
      argument: "primary",
    },
  ],
  Fields: () => [
    h(ModelField, null),
    h(ParamSelect, {
      name: "method",
      options: [
        ["", "The best of all"],
        ["pds", "PDS"],
        ["sst", "SST"],
        ["slope-bias", "Slope and bias"],
      ],
    }),
  ],
  getOptions: () => ({ model: getSelectedModel(), method: getParam("method") }),
  Result: TransferResult,
};

function getSelectedRunTargets() {
  const run = getFinishedRuns().find(({ out }) => out === getSelectedRun());
  return run?.summary?.targets.map(({ name }) => name) ?? [];
}

/** @type {Task} */
const EXPORT_TASK = {
  title: "Export an equation",
  description:
    "Write a run's best linear model as plain coefficients, for a spreadsheet or an instrument's own software.",
  submitLabel: "Export",
  requires: "run",
  inputs: [],
  Fields: () => [
    h(RunField, null),
    h(ParamSelect, { name: "target", options: getSelectedRunTargets() }),
  ],
  getOptions: () => ({
    model: `${getSelectedRun()}/linear.calibrant`,
    target: getParam("target") ?? getSelectedRunTargets()[0],
  }),
  Result: ExportResult,
};

/** @type {Record<string, Task>} */
export const TASKS = {
  validate: VALIDATE_TASK,
  drift: DRIFT_TASK,
  choose: CHOOSE_TASK,
  update: UPDATE_TASK,
  transfer: TRANSFER_TASK,
  export: EXPORT_TASK,
};
