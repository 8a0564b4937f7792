// Starting `predict` and `watch` jobs with the current settings.

import { navigate } from "../router.js";
import { hasSameSpectra } from "../sources.js";
import { getSource, settings, startJob } from "../store.js";

/** The source that holds the read options for new scans. The name is stored in workbench.json. */
export const PREDICTION_SOURCE = "routine";

/**
 * Start a job and show it. The read options of `PREDICTION_SOURCE` override `readOptions`.
 * @type {(model: ModelView, actionName: string, spectra: string[], readOptions?: ReadOptions) => Promise<void>}
 */
export async function startPrediction(model, actionName, spectra, readOptions) {
  const source = { spectra, reading: { ...readOptions, ...getSource(PREDICTION_SOURCE).reading } };
  const jobNumber = await startJob({
    action: actionName,
    routine: resolvePredictionOptions(model),
    source,
  });
  navigate(`predict/${jobNumber}`);
}

/** @type {(model: ModelView, job: Job) => Promise<void>} */
export function repeatPrediction(model, job) {
  const { action: actionName, source } = job.action;
  return startPrediction(model, actionName, source.spectra, {
    ...source.reading,
    name_pattern: getNamePattern(job),
  });
}

/**
 * Return whether `job` used another model or other settings than the current ones.
 * @type {(model: ModelView, job: Job) => boolean}
 */
export function hasOutdatedSettings(model, job) {
  const { routine, source } = job.action;
  return (
    JSON.stringify(routine) !== JSON.stringify(resolvePredictionOptions(model)) ||
    getNamePattern(job) !== (source.reading.name_pattern ?? "")
  );
}

/** @param {ModelView} model */
export function getRegressionTargets(model) {
  return model.targets.filter(({ kind }) => kind === "quantity");
}

/** @param {ModelView} model */
export function getClassNames(model) {
  return model.targets.flatMap((target) => target.classes);
}

/**
 * Return the prediction options without the limits and the claimed class of another model.
 * @type {(model: ModelView) => PredictionOptions}
 */
function resolvePredictionOptions(model) {
  const options = settings.value.routine;
  const targetNames = getRegressionTargets(model).map(({ name }) => name);
  return {
    ...options,
    limits: Object.fromEntries(
      Object.entries(options.limits).filter(([name]) => targetNames.includes(name)),
    ),
    claimed: getClassNames(model).includes(options.claimed ?? "") ? options.claimed : null,
  };
}

/**
 * Return the name pattern that applies to `job`'s files. The calibration's own files keep theirs.
 * @param {Job} job
 */
function getNamePattern(job) {
  const calibrationSource = getSource("data");
  const fallback =
    hasSameSpectra(calibrationSource, job.action.source) && calibrationSource.reading.name_pattern;
  return getSource(PREDICTION_SOURCE).reading.name_pattern || fallback || "";
}
