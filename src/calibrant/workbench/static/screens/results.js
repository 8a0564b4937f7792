// The Results screen: one run's report, or a comparison of runs.

import { h } from "preact";
import { Button } from "../components/button.js";
import { CommandBox } from "../components/command.js";
import { showInfoDialog } from "../components/dialog.js";
import { JobView } from "../components/job.js";
import { InspectorContext } from "../components/message.js";
import { EmptyState, GoToButton } from "../components/placeholders.js";
import { DownloadableReport, Report } from "../components/report.js";
import { downloadFile } from "../download.js";
import { formatDateTime } from "../format.js";
import { activateModel, findJob, formatRunTitle, getModelPath, getRuns } from "../jobs.js";
import { navigate, route } from "../router.js";
import { settings } from "../store.js";
import { SampleInspector } from "./inspector.js";
import { RunList } from "./results-list.js";

/** @type {Record<string, string>} */
const FILE_DESCRIPTIONS = {
  "report.html": "The whole report, as one page that opens anywhere",
  "model.calibrant": "The model",
  "linear.calibrant": "The best single linear model",
  "pls.calibrant": "The best classical PLS model",
  "predictions.csv": "Each sample's validated prediction",
  "candidates.csv": "Every method that was tried",
  "study.toml": "Every setting",
  "summary.json": "The figures, for other programs",
};

export function ResultsScreen() {
  const [latestRun] = getRuns();
  if (!latestRun) {
    return h(
      "div",
      { class: "fill" },
      h(
        EmptyState,
        {
          title: "No results yet",
          text: "Each calibration appears here with its verdict, and stays.",
        },
        h(GoToButton, { screen: "Calibrate" }),
      ),
    );
  }
  const { segments, params } = route.value;
  const jobNumber = Number(segments[1]) || latestRun.number;
  const job = findJob(jobNumber);
  return h(
    "div",
    { class: "split narrow-sidebar" },
    h(RunList, { currentNumber: jobNumber }),
    h(
      "div",
      { key: jobNumber, class: "content" },
      job
        ? h(job.action.action === "compare" ? Comparison : RunReport, { job })
        : h(JobView, { job }),
    ),
    job?.summary &&
      params.sample &&
      h(SampleInspector, {
        key: `${jobNumber}:${params.sample}`,
        run: job,
        sampleId: params.sample,
      }),
  );
}

/** @param {{job: Job}} props */
function Comparison({ job }) {
  return [
    h("div", { class: "heading" }, h("h1", null, "Runs side by side")),
    h(
      JobView,
      { job },
      h(DownloadableReport, { job, fileName: "compare.html" }),
      h(CommandBox, { command: job.command }),
    ),
  ];
}

/** @param {{job: Job}} props */
function RunReport({ job }) {
  const showFiles = () => showInfoDialog("Download", h(RunFiles, { run: job }));
  const backButton = h(Button, { onClick: () => navigate("calibrate") }, "Back to Calibrate");
  return [
    h(
      "div",
      { class: "heading" },
      h("h1", null, formatRunTitle(job)),
      h("span", { class: "note align-start" }, formatDateTime(job.created)),
      job.summary && [
        h(Button, { onClick: showFiles }, "Download…"),
        h(ActivateButton, { run: job }),
      ],
    ),
    h(
      JobView,
      { job, recovery: { buttons: backButton } },
      h(InspectorContext.Provider, { value: true }, h(Report, { path: `${job.out}/report.html` })),
      h(CommandBox, { command: job.command }),
    ),
  ];
}

/** @param {{run: Job}} props */
function ActivateButton({ run }) {
  const modelPath = getModelPath(run);
  if (settings.value.routine.model === modelPath) {
    return h(Button, { onClick: () => navigate("predict") }, "In use: go to Predict");
  }
  const isUsable = run.summary?.targets.some((target) => target.usable);
  return h(
    Button,
    { class: isUsable ? "primary" : undefined, onClick: () => activateModel(modelPath) },
    "Use this model",
  );
}

/** @param {{run: Job}} props */
function RunFiles({ run }) {
  const rows = run.summary?.files
    .filter((name) => name in FILE_DESCRIPTIONS || name.endsWith(".calibrant"))
    .map((name) =>
      h(
        "tr",
        { key: name },
        h(
          "td",
          null,
          h(Button, { class: "link", onClick: () => downloadFile(`${run.out}/${name}`) }, name),
        ),
        h("td", null, FILE_DESCRIPTIONS[name]),
      ),
    );
  return [
    h("table", null, h("tbody", null, rows)),
    h("p", { class: "note" }, `These are also in the project's folder, under ${run.out}.`),
  ];
}
