// One `predict` or `watch` job on the Predict screen.

import { h } from "preact";
import { callApi } from "../api.js";
import { Button } from "../components/button.js";
import { CommandBox } from "../components/command.js";
import { ErrorBox } from "../components/error-box.js";
import { requireValidFields } from "../components/fields.js";
import { JobView } from "../components/job.js";
import { MessageList } from "../components/message.js";
import { Spinner } from "../components/placeholders.js";
import { cancelJob, resumeJob } from "../jobs.js";
import { renderQuery, useQuery } from "../query.js";
import { navigate } from "../router.js";
import { setReadOption } from "../sources.js";
import { startJob, updateSettings } from "../store.js";
import { hasOutdatedSettings, PREDICTION_SOURCE, repeatPrediction } from "./predict-actions.js";
import { PredictionTable } from "./prediction-table.js";

/** @param {{job: Job, model: ActiveModel}} props */
export function PredictionJob({ job, model }) {
  const isWatch = job.action.action === "watch";
  const isOutdated =
    job.state === (isWatch ? "running" : "done") && hasOutdatedSettings(model, job);

  async function restartJob() {
    // A watch must not be stopped if its replacement cannot start.
    requireValidFields();
    await cancelJob(job.number);
    await repeatPrediction(model, job);
  }

  /** @type {import("../components/error-box.js").RecoveryActions} */
  const recovery = {
    extraOptions: ["resample"],
    onSetOption(option, value) {
      if (option === "resample") updateSettings({ routine: { resample: true } });
      else setReadOption(PREDICTION_SOURCE, option, value);
      return repeatPrediction(model, job);
    },
  };
  const results = [
    h(JobPredictions, { job, activeModel: model }),
    h(CommandBox, { command: job.command }),
  ];

  return [
    isOutdated &&
      h(
        "div",
        { class: "callout compact caution row" },
        "These results use another model or other settings than those now set.",
        h(
          Button,
          { onClick: restartJob },
          isWatch ? "Watch with the new ones" : "Predict them again",
        ),
      ),
    isWatch &&
      (job.problem ? h(ErrorBox, { error: job.problem, ...recovery }) : h(WatchStatus, { job })),
    isWatch ? results : h(JobView, { job, recovery }, results),
  ];
}

/** @param {{job: Job}} props */
function WatchStatus({ job }) {
  const isRunning = job.state === "running";

  async function showDriftChart() {
    const action = {
      action: "drift",
      model: job.action.routine.model,
      source: { spectra: [job.out] },
    };
    navigate(`maintain/drift/${await startJob(action)}`);
  }

  return h(
    "div",
    { class: `callout compact row ${isRunning ? "good" : "caution"}` },
    h(
      "span",
      { class: "align-start" },
      h("strong", null, isRunning ? "Watching " : "Not watching "),
      job.action.source.spectra[0],
    ),
    h(Button, { onClick: showDriftChart }, "Drift chart"),
    h(
      Button,
      { onClick: () => (isRunning ? cancelJob : resumeJob)(job.number) },
      isRunning ? "Stop" : "Watch again",
    ),
  );
}

/** @param {{job: Job, activeModel: ActiveModel}} props */
function JobPredictions({ job, activeModel }) {
  const path = job.action.routine.model;
  // `written` is the size of a watch's output file, so it changes with each new result.
  const query = useQuery("predictions", [job.out, job.written], async () => ({
    model: path === activeModel.path ? activeModel : await callApi("describe_model", { path }),
    table: await callApi("read_table", { path: job.out }),
  }));
  // `WatchStatus` already names the watched directory.
  const notes = job.notes.filter((note) => typeof note === "string" || note.code !== "watching");
  return renderQuery(query, ({ model, table }) => [
    table.rows.length
      ? h(PredictionTable, { job, table, model })
      : job.state === "running" && h(Spinner, { text: "Waiting for the first scan" }),
    h(MessageList, { messages: notes, class: "note" }),
  ]);
}
