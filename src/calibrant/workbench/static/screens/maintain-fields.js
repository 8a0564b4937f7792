// The fields of the maintenance forms. Each is bound to the route parameter `name`.

import { h } from "preact";
import { Checkbox, NumberField, SelectField } from "../components/fields.js";
import { findRunByModel, formatRunTitle, getFinishedRuns, getModelOptions } from "../jobs.js";
import { getOptionLabel } from "../options.js";
import { route, setRouteParams } from "../router.js";
import { settings } from "../store.js";

/** @param {string} name */
export function getParam(name) {
  return route.value.params[name] || null;
}

/** @param {string} name */
export function getNumberParam(name) {
  return getParam(name) ? Number(getParam(name)) : null;
}

/**
 * Set a route parameter. Null, false, zero and "" remove it.
 * @type {(name: string, value: unknown) => void}
 */
function setParam(name, value) {
  setRouteParams({ [name]: value ? String(value) : null });
}

/**
 * Return the path of the selected model: by default the active one, or else the newest.
 * @returns {string | undefined}
 */
export function getSelectedModel() {
  return getParam("model") ?? settings.value.routine.model ?? getModelOptions()[0]?.[0];
}

/** Return the directory of the selected run: by default the selected model's, or else the newest. */
export function getSelectedRun() {
  return getParam("run") ?? (findRunByModel(getSelectedModel()) ?? getFinishedRuns()[0])?.out;
}

/** @param {{name: string, options: SelectOption[], label?: string, value?: string | null}} props */
export function ParamSelect({
  name,
  options,
  label = getOptionLabel(name),
  value = getParam(name),
}) {
  return h(SelectField, { label, options, value, onChange: (next) => setParam(name, next) });
}

/**
 * A field for a positive number. Without `defaultValue` it is optional.
 * @param {{name: string, label?: string, unit?: string | null, defaultValue?: number}} props
 */
export function ParamNumber({ name, label = getOptionLabel(name), unit, defaultValue }) {
  return h(NumberField, {
    label,
    unit,
    isPositive: true,
    placeholder: defaultValue === undefined ? "optional" : undefined,
    value: getParam(name) ?? defaultValue,
    onChange: (value) => setParam(name, value),
  });
}

/** @param {{name: string}} props */
export function ParamCheckbox({ name }) {
  return h(Checkbox, {
    label: getOptionLabel(name),
    checked: Boolean(getParam(name)),
    onChange: (checked) => setParam(name, checked),
  });
}

export function ModelField() {
  return h(ParamSelect, { name: "model", options: getModelOptions(), value: getSelectedModel() });
}

/** Changing the run clears `target`, which names one of its targets. */
export function RunField() {
  /** @type {LabeledOption[]} */
  const options = getFinishedRuns().map((run) => [run.out, formatRunTitle(run)]);
  return h(SelectField, {
    label: "Run",
    options,
    value: getSelectedRun(),
    onChange: (run) => setRouteParams({ run, target: null }),
  });
}
