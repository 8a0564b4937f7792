// The plan: the part of the settings that says how to calibrate.

import { getTargetColumns } from "../columns.js";
import { settings, updateSettings } from "../store.js";

/** @param {Partial<Record<keyof Plan, unknown>>} patch */
export function updatePlan(patch) {
  updateSettings({ plan: patch });
}

/**
 * Return the plan without columns that `dataset` lacks, and with its default target and split.
 * @param {Dataset} dataset
 * @returns {Plan}
 */
export function resolvePlan(dataset) {
  const { plan } = settings.value;
  /** @param {string | null} name */
  const hasColumn = (name) => dataset.columns.some((column) => column.name === name);
  const candidates = getTargetColumns(dataset).map(({ name }) => name);
  const targets = plan.targets.filter(hasColumn);
  const defaultSplit = dataset.columns.find(({ role }) => role === "split")?.name ?? null;
  const split = hasColumn(plan.split) ? plan.split : defaultSplit;
  return {
    ...plan,
    targets: targets.length || candidates.length > 1 ? targets : candidates,
    // A stored "" means that the user chose no test set, and null that they have not chosen.
    split: plan.split === "" ? null : split,
    group: plan.group === "none" || hasColumn(plan.group) ? plan.group : null,
    weight: hasColumn(plan.weight) ? plan.weight : null,
  };
}
