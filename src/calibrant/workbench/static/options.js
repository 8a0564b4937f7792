// The controls for the library's options. Messages name an option by its control's label.

import { formatLabel } from "./format.js";

/**
 * @typedef {object} OptionControl A text field, unless it has `choices` or is a switch.
 * @property {string} label
 * @property {string[]} [choices]
 * @property {boolean} [isSwitch]
 */

/** The options that say how files are read. @type {Record<string, OptionControl>} */
export const READ_OPTIONS = {
  id: { label: "Sample ID column" },
  name_pattern: { label: "Name pattern" },
  unit: { label: "Axis unit", choices: ["nm", "um", "cm-1"] },
  quantity: {
    label: "Signal",
    choices: ["absorbance", "transmittance", "reflectance", "kubelka-munk", "intensity"],
  },
  orientation: { label: "Spectra are in", choices: ["rows", "columns"] },
  decimal: { label: "Decimal mark", choices: ["point", "comma"] },
  sheet: { label: "Sheet with spectra" },
  reference_sheet: { label: "Sheet with references" },
  matrix: { label: "MATLAB variable" },
  block: { label: "Block or signal" },
  channels: { label: "Spectrum's columns (first:last)" },
  encoding: { label: "Text encoding" },
  align: { label: "Bring differing axes onto one", isSwitch: true },
  by_row: { label: "Match references by row order", isSwitch: true },
};

/** @type {Record<string, OptionControl>} */
export const OPTIONS = {
  ...READ_OPTIONS,
  resample: { label: "Interpolate onto the model's axis", isSwitch: true },
  date_order: { label: "Order of dates", choices: ["dmy", "mdy", "ymd"] },
  references: { label: "Reference values" },
  axis: { label: "Axis positions" },
  test: { label: "Test spectra" },
  group: { label: "Keep together" },
  split: { label: "Test set" },
  weight: { label: "Weigh rows by" },
  where: { label: "Use only rows with" },
  keep_blunders: { label: "Set aside blunders" },
  claimed: { label: "Pass only if it is" },
  average: { label: "Average the scans of each sample" },
  date: { label: "Order the chart by" },
  by: { label: "Judge separately by" },
  max_rmsep: { label: "Largest RMSEP allowed" },
  max_bias: { label: "Largest bias allowed" },
  count: { label: "How many" },
};

/** @param {string} name */
export function getOptionLabel(name) {
  return OPTIONS[name]?.label ?? formatLabel(name);
}
