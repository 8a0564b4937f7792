// Excluding samples, always with a reason, and including them again.

import { h } from "preact";
import { useRef, useState } from "preact/hooks";
import { formatCount, formatList } from "../format.js";
import { settings, updateSettings } from "../store.js";
import { Button } from "./button.js";
import { DialogActions, showDialog } from "./dialog.js";
import { Field } from "./fields.js";

const COMMON_REASONS = [
  "Faulty scan",
  "Wrong reference value",
  "Not this product",
  "Sample mixed up",
];

/**
 * Ask for a reason. Return it keyed by each of `sampleIds`, or null if the user cancels.
 * @type {(sampleIds: string[], submitLabel: string) => Promise<Record<string, string> | null>}
 */
export async function promptForExclusion(sampleIds, submitLabel) {
  const subject = sampleIds.length > 1 ? formatCount(sampleIds.length, "sample") : sampleIds[0];
  const reason = await showDialog(`Exclude ${subject}`, (close) =>
    h(ReasonForm, { sampleIds, submitLabel, close }),
  );
  return reason && Object.fromEntries(sampleIds.map((id) => [id, reason]));
}

/** @param {string[]} sampleIds */
export function includeSamples(sampleIds) {
  updateSettings({ excluded: Object.fromEntries(sampleIds.map((id) => [id, null])) });
}

/** A link that counts the excluded samples and opens their list. */
export function ExclusionsButton() {
  const count = Object.keys(settings.value.excluded).length;
  const showList = () => showDialog("Excluded samples", (close) => h(ExclusionList, { close }));
  return h(
    "span",
    { class: "align-end" },
    count > 0 && h(Button, { class: "link", onClick: showList }, `${count} excluded`),
  );
}

/** @param {{sampleIds: string[], submitLabel: string, close: (reason: string | null) => void}} props */
function ReasonForm({ sampleIds, submitLabel, close }) {
  const [reason, setReason] = useState("");
  const inputRef = useRef(/** @type {HTMLInputElement | null} */ (null));

  /** @param {Event} event */
  function handleSubmit(event) {
    event.preventDefault();
    close(reason.trim());
  }

  /** @param {string} text */
  function fillReason(text) {
    setReason(text);
    inputRef.current?.focus();
  }

  return h(
    "form",
    { onSubmit: handleSubmit },
    sampleIds.length > 1 && h("p", null, formatList(sampleIds, 12)),
    h(
      Field,
      { label: "Reason" },
      h("input", {
        ref: inputRef,
        "aria-label": "Reason",
        required: true,
        pattern: ".*\\S.*",
        autofocus: true,
        value: reason,
        onInput: (event) => setReason(event.currentTarget.value),
      }),
    ),
    h(
      "div",
      { class: "row" },
      COMMON_REASONS.map((text) =>
        h(Button, { key: text, class: "chip", onClick: () => fillReason(text) }, text),
      ),
    ),
    h(
      "p",
      { class: "note" },
      "The reason goes into the report. Dropping samples only because they fit badly makes the error look smaller than it is.",
    ),
    h(DialogActions, { close }, h("button", { class: "primary" }, submitLabel)),
  );
}

/** @param {{close: (result: null) => void}} props */
function ExclusionList({ close }) {
  const rows = Object.entries(settings.value.excluded).map(([id, reason]) =>
    h(
      "tr",
      { key: id },
      h("td", null, id),
      h("td", null, reason),
      h(
        "td",
        { class: "figures" },
        h(
          Button,
          { class: "link", "aria-label": `Take back ${id}`, onClick: () => includeSamples([id]) },
          "Take back",
        ),
      ),
    ),
  );

  function includeAll() {
    updateSettings({ excluded: null });
    close(null);
  }

  return [
    h(
      "div",
      { class: "scroll-list" },
      rows.length ? h("table", null, h("tbody", null, rows)) : h("p", null, "Every sample is in."),
    ),
    h(
      "div",
      { class: "row end" },
      h(Button, { onClick: includeAll }, "Take all back"),
      h(Button, { class: "primary", onClick: () => close(null) }, "Close"),
    ),
  ];
}
