// The sample inspector: one sample's results and spectra in a run, and refitting without it.

import { signal } from "@preact/signals";
import { h } from "preact";
import { useRef } from "preact/hooks";
import { drawChart } from "../../../report/page/plots/plot.js";
import { Button, RemoveButton } from "../components/button.js";
import { promptForExclusion } from "../components/exclusions.js";
import { MessageText } from "../components/message.js";
import { Plot, PlotDownloads } from "../components/plot.js";
import { formatCompact, formatCount, formatList } from "../format.js";
import { renderQuery, useApiQuery } from "../query.js";
import { navigate, setRouteParams } from "../router.js";
import { hasSameSpectra } from "../sources.js";
import { getSource, startJob, updateSettings } from "../store.js";

const MAX_RESULT_ROWS = 8;
const CHART_HEIGHT = 205;
const CHART_LAYOUT = {
  height: undefined,
  showlegend: false,
  margin: { l: 50, r: 8, t: 12, b: 38 },
};

/** The IDs of the samples that are marked for exclusion, by the run's job number. */
const markedSamples = signal(/** @type {Record<number, string[]>} */ ({}));

/** @param {{run: Job, sampleId: string}} props */
export function SampleInspector({ run, sampleId }) {
  const query = useApiQuery("describe_sample", { run: run.number, name: sampleId });
  const close = () => setRouteParams({ sample: null });
  const title = `Sample ${sampleId}`;
  return h(
    "aside",
    {
      class: "inspector",
      "aria-label": title,
      onKeyDown: (/** @type {KeyboardEvent} */ { key }) => key === "Escape" && close(),
    },
    h(
      "div",
      { class: "heading" },
      h("h2", { class: "align-start" }, title),
      h(RemoveButton, { label: "Close the sample", onClick: close }),
    ),
    renderQuery(
      query,
      (sample) => h(SampleDetails, { run, sampleId, sample }),
      "Reading its spectrum",
    ),
  );
}

/** @param {{run: Job, sampleId: string, sample: SampleView}} props */
function SampleDetails({ run, sampleId, sample: { reasons, results, charts, is_test } }) {
  const messages = reasons.length ? reasons : ["Nothing marks this sample as odd."];
  /** @param {string | number} value */
  const renderValue = (value) =>
    h("td", { class: "figures" }, typeof value === "number" ? formatCompact(value) : value);
  return [
    h(
      "div",
      { class: `callout compact ${reasons.length ? "caution" : "neutral"}` },
      messages.map((message) => h("p", null, h(MessageText, { message }))),
    ),
    h(
      "table",
      null,
      h(
        "thead",
        null,
        h(
          "tr",
          null,
          h("th", null),
          ["Reference", "Predicted"].map((title) => h("th", { class: "figures" }, title)),
        ),
      ),
      h(
        "tbody",
        null,
        results
          .slice(0, MAX_RESULT_ROWS)
          .map(({ target, reference, predicted }) =>
            h("tr", null, h("td", null, target), renderValue(reference), renderValue(predicted)),
          ),
      ),
    ),
    charts.map((chart) => h(SampleChart, chart)),
    is_test
      ? h(
          "p",
          { class: "note" },
          "This is a test sample. Those are never excluded, so that the test stays fair.",
        )
      : run.action.action === "fit" && h(RefitActions, { run, sampleId }),
  ];
}

/** @param {Chart} props */
function SampleChart({ title, caption, data, layout }) {
  const plotRef = useRef(null);
  /** @param {HTMLElement} element */
  const draw = (element) => drawChart(element, { data, layout: { ...layout, ...CHART_LAYOUT } });
  return [
    h("p", { class: "title" }, title, h(PlotDownloads, { title, plotRef })),
    h(Plot, { title, draw, plotRef, height: CHART_HEIGHT }),
    h("p", { class: "note" }, h(MessageText, { message: caption })),
  ];
}

/** @param {{run: Job, sampleId: string}} props */
function RefitActions({ run, sampleId }) {
  const markedIds = markedSamples.value[run.number] ?? [];
  const otherIds = markedIds.filter((id) => id !== sampleId);
  const isMarked = markedIds.includes(sampleId);

  /** @param {string[]} ids */
  function setMarkedIds(ids) {
    markedSamples.value = { ...markedSamples.value, [run.number]: ids };
  }

  async function excludeAndRefit() {
    const excluded = await promptForExclusion(
      [...new Set([...markedIds, sampleId])],
      "Exclude and refit",
    );
    if (!excluded) return;
    const jobNumber = await startJob({
      ...run.action,
      excluded: { ...run.action.excluded, ...excluded },
    });
    if (hasSameSpectra(getSource("data"), run.action.source)) updateSettings({ excluded });
    setMarkedIds([]);
    navigate(`results/${jobNumber}`);
  }

  const refitLabel = otherIds.length
    ? `Exclude ${formatCount(otherIds.length + 1, "sample")} and refit…`
    : "Exclude and refit…";
  return h(
    "div",
    { class: "actions" },
    otherIds.length > 0 && h("p", { class: "note" }, `Also marked: ${formatList(otherIds)}`),
    h(
      "div",
      { class: "row" },
      h(Button, { class: "primary", onClick: excludeAndRefit }, refitLabel),
      h(
        Button,
        {
          "aria-pressed": isMarked,
          onClick: () => setMarkedIds(isMarked ? otherIds : [...markedIds, sampleId]),
        },
        isMarked ? "Marked" : "Mark, and pick more",
      ),
    ),
  );
}
