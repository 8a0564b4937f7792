// Queries and commands on the project's jobs, and on the models that they produced.

import { callApi } from "./api.js";
import { requireValidFields } from "./components/fields.js";
import { formatDateTime, formatFileName, formatNumber } from "./format.js";
import { navigate } from "./router.js";
import { jobs, refreshState, settings, updateSettings } from "./store.js";

/** @type {(...actionNames: string[]) => Job[]} */
export function getJobs(...actionNames) {
  return jobs.value.filter((job) => actionNames.includes(job.action.action));
}

/** @param {number} jobNumber */
export function findJob(jobNumber) {
  return jobs.value.find((job) => job.number === jobNumber);
}

/** Return the jobs that fit a model, newest first. */
export function getRuns() {
  return getJobs("fit", "update");
}

export function getFinishedRuns() {
  return getRuns().filter((run) => run.summary);
}

/** @param {number} jobNumber */
export async function cancelJob(jobNumber) {
  await callApi("cancel_job", { number: jobNumber });
  await refreshState();
}

/** @param {number} jobNumber */
export async function resumeJob(jobNumber) {
  requireValidFields();
  await callApi("resume_job", { number: jobNumber });
  await refreshState();
}

/**
 * Return the finished fraction of a job's current stage, or undefined between two stages.
 *
 * A complete stage stays the current one until the next reports, so it must not show as 100%.
 * @param {Job["progress"]} progress
 */
export function getStageFraction(progress) {
  return progress && progress.share > 0 && progress.share < 1 ? progress.share : undefined;
}

/** @param {Job} run */
export function formatRunTitle(run) {
  const targets = run.summary?.targets.map(({ name }) => name) ?? run.action.plan?.targets;
  return `Run ${run.serial}: ${targets?.join(", ") ?? "update"}`;
}

/**
 * Format the cross-validated metric by which this type of target is assessed.
 * @param {TargetSummary} target
 */
export function formatPrimaryMetric({ cv, unit }) {
  if ("rmse" in cv) return `RMSECV ${formatNumber(cv.rmse)} ${unit}`.trim();
  const accuracy = cv.correct ?? cv.balanced_accuracy;
  const percent = (100 * (accuracy ?? cv.sensitivity)).toFixed(1);
  return `${percent}% ${accuracy === undefined ? "accepted" : "right"}`;
}

/** @param {Job} run */
export function getModelPath(run) {
  return `${run.out}/model.calibrant`;
}

/** @param {string | null | undefined} modelPath */
export function findRunByModel(modelPath) {
  return getFinishedRuns().find((run) => getModelPath(run) === modelPath);
}

/**
 * Return the path and label of each model: those of runs, those of transfers, and the active one.
 * @returns {LabeledOption[]}
 */
export function getModelOptions() {
  /** @type {LabeledOption[]} */
  const options = getFinishedRuns().map((run) => [getModelPath(run), formatRunTitle(run)]);
  for (const job of getJobs("transfer")) {
    if (job.state === "done")
      options.push([job.out, `Transferred on ${formatDateTime(job.created)}`]);
  }
  const { model } = settings.value.routine;
  if (model && !options.some(([path]) => path === model))
    options.push([model, formatFileName(model)]);
  return options;
}

/**
 * Make `modelPath` the model for routine predictions, and open the Predict screen.
 * @param {string} modelPath
 */
export function activateModel(modelPath) {
  updateSettings({ routine: { model: modelPath } });
  navigate("predict");
}
