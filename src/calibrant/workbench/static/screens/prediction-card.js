// One prediction in large type, and the formatting that it shares with the table of predictions.

import { h } from "preact";
import { formatDateTime } from "../format.js";

/** @typedef {Record<string, string>} Prediction A row of a prediction file, by column name. */

/**
 * Each outcome has a symbol and a label, so that none is conveyed by color alone.
 * @type {Record<string, {tone: string, symbol: string, label: string}>}
 */
export const OUTCOMES = {
  ok: { tone: "good", symbol: "✓", label: "OK" },
  warning: { tone: "caution", symbol: "!", label: "Warning" },
  outlier: { tone: "bad", symbol: "✕", label: "Do not use" },
  pass: { tone: "good", symbol: "✓", label: "Pass" },
  fail: { tone: "bad", symbol: "✕", label: "Fail" },
  undecided: { tone: "caution", symbol: "?", label: "Undecided" },
};
const TONES_BY_SEVERITY = ["bad", "caution", "good"];

/** @param {{outcome: string | undefined}} props */
export function OutcomeBadge({ outcome }) {
  if (!outcome) return null;
  if (!(outcome in OUTCOMES)) return h("span", { class: "badge neutral" }, outcome);
  const { tone, symbol, label } = OUTCOMES[outcome];
  return h("span", { class: `badge ${tone}` }, `${symbol} ${label}`);
}

/**
 * Format the value in `column` to the second significant digit of the interval's half-width.
 * @type {(prediction: Prediction, column: string) => string}
 */
export function formatPredictedValue(prediction, column) {
  const halfWidth = (Number(prediction.upper) - Number(prediction.lower)) / 2;
  if (!prediction[column] || !(halfWidth > 0)) return prediction[column] || "–";
  const decimals = Math.min(12, Math.max(0, 1 - Math.floor(Math.log10(halfWidth))));
  return Number(prediction[column]).toFixed(decimals).replace("-", "−");
}

/**
 * Format a quantity's interval or a class's probability.
 * @param {Prediction} prediction
 */
export function formatUncertainty(prediction) {
  if (prediction.lower) {
    return `${formatPredictedValue(prediction, "lower")} to ${formatPredictedValue(prediction, "upper")}`;
  }
  if (prediction.status === "outlier" || !prediction.probability) return "";
  const percent = 100 * Number(prediction.probability);
  return `${percent > 99 ? "over 99" : percent.toFixed(0)}% likely`;
}

/** @param {Limits} limits */
function formatLimits([lower, upper]) {
  if (lower === null) return `at most ${upper}`;
  return upper === null ? `at least ${lower}` : `${lower} to ${upper}`;
}

/** @param {{prediction: Prediction, unit: string, limits: Limits | undefined}} props */
export function PredictionCard({ prediction, unit, limits }) {
  const { sample, target, time, status, spec, claimed, reason } = prediction;
  const tones = [status, spec].map((outcome) => OUTCOMES[outcome]?.tone);
  const worstTone = TONES_BY_SEVERITY.find((tone) => tones.includes(tone)) ?? "neutral";
  return h(
    "div",
    { class: `prediction-card ${worstTone} ${status === "outlier" ? "invalid" : ""}` },
    h(
      "p",
      null,
      h("strong", null, `Sample ${sample}`),
      ` · ${target}`,
      time && ` · ${formatDateTime(time)}`,
    ),
    h(
      "p",
      { class: "value" },
      h("span", null, formatPredictedValue(prediction, "predicted")),
      h("small", null, unit),
    ),
    h("p", null, prediction.lower && "95% interval: ", formatUncertainty(prediction)),
    h(
      "div",
      { class: "outcomes" },
      h("p", null, h("small", null, "Status"), h(OutcomeBadge, { outcome: status })),
      spec &&
        h(
          "p",
          null,
          h("small", null, limits ? `Specification: ${formatLimits(limits)}` : `Is it ${claimed}?`),
          h(OutcomeBadge, { outcome: spec }),
        ),
    ),
    reason && h("p", { class: "reason" }, reason),
  );
}
