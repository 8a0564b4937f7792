// A job's progress, its failure or its result.

import { h } from "preact";
import { cancelJob, getStageFraction, resumeJob } from "../jobs.js";
import { Button } from "./button.js";
import { CommandBox } from "./command.js";
import { ErrorBox } from "./error-box.js";
import { MessageList } from "./message.js";

/** @import { RecoveryActions } from "./error-box.js" */

// An estimate of the remaining time from a smaller fraction of the work is unreliable.
const MIN_FRACTION_FOR_ESTIMATE = 0.02;

/**
 * @param {object} props
 * @param {Job | undefined} props.job
 * @param {RecoveryActions} [props.recovery] Offered if the job has failed.
 * @param {Children} [props.children] The result, which is mounted once the job is done.
 */
export function JobView({ job, recovery, children }) {
  if (!job) return h("p", { class: "note" }, "This is no longer listed. The log has its command.");
  if (job.state === "done") return h("div", { class: "job" }, children);
  return h(
    "div",
    { class: "job" },
    job.state === "running" ? h(JobProgress, { job }) : h(StoppedJob, { job, recovery }),
    h(CommandBox, { command: job.command }),
  );
}

/** @param {{job: Job}} props */
function JobProgress({ job: { number, progress, notes } }) {
  return h(
    "div",
    { class: "progress-card" },
    h(
      "p",
      { class: "stage" },
      progress?.stage ?? "Starting",
      h("span", null, formatTimeLeft(progress)),
    ),
    h("progress", { value: getStageFraction(progress), "aria-label": "Progress" }),
    h(
      "div",
      { class: "row" },
      h(Button, { onClick: () => cancelJob(number) }, "Cancel"),
      h("span", { class: "note" }, "You can close this tab: the work goes on."),
    ),
    h(MessageList, { messages: notes, class: "note" }),
  );
}

/** @param {Job["progress"]} progress */
function formatTimeLeft(progress) {
  const seconds = progress?.seconds_left;
  if (!seconds || progress.share < MIN_FRACTION_FOR_ESTIMATE) return "";
  if (seconds >= 90) return `about ${Math.round(seconds / 60)} minutes left`;
  return `about ${5 * Math.ceil(seconds / 5)} seconds left`;
}

/** @param {{job: Job, recovery?: RecoveryActions}} props */
function StoppedJob({ job, recovery }) {
  if (job.problem) return h(ErrorBox, { error: job.problem, ...recovery });
  return h(
    "div",
    { class: "callout neutral" },
    h(
      "p",
      { class: "headline" },
      job.state === "cancelled" ? "Cancelled" : "Interrupted before it finished",
    ),
    h("p", null, "It can continue from where it stopped."),
    h("div", { class: "row" }, h(Button, { onClick: () => resumeJob(job.number) }, "Continue")),
  );
}
