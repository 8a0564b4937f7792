// The Maintain screen: a menu of tasks, and a task's form or one of its jobs.

import { h } from "preact";
import { Button } from "../components/button.js";
import { CommandBox } from "../components/command.js";
import { JobView } from "../components/job.js";
import { MenuItem } from "../components/menu.js";
import { MessageList } from "../components/message.js";
import { formatDateTime } from "../format.js";
import { findJob, getJobs } from "../jobs.js";
import { navigate, route } from "../router.js";
import { startJob } from "../store.js";
import { TaskForm } from "./maintain-form.js";
import { TASKS } from "./maintain-tasks.js";

export function MaintainScreen() {
  const [, nameSegment, numberSegment] = route.value.segments;
  const taskName = Object.hasOwn(TASKS, nameSegment) ? nameSegment : "validate";
  const jobNumber = Number(numberSegment);
  const job = findJob(jobNumber);
  return h(
    "div",
    { class: "split narrow-sidebar" },
    h(TaskMenu, { taskName, jobNumber }),
    h(
      "div",
      { key: `${taskName}/${jobNumber}`, class: "content" },
      h("div", { class: "heading" }, h("h1", null, TASKS[taskName].title)),
      !jobNumber && h(TaskForm, { taskName }),
      job && h(TaskJob, { taskName, job }),
    ),
  );
}

/** @param {{taskName: string, jobNumber: number}} props */
function TaskMenu({ taskName, jobNumber }) {
  const taskJobs = getJobs(taskName);
  return h(
    "aside",
    null,
    h(
      "ul",
      { class: "menu" },
      Object.entries(TASKS).map(([name, { title }]) =>
        h(
          MenuItem,
          { key: name, path: `maintain/${name}`, isCurrent: name === taskName && !jobNumber },
          h("strong", null, title),
        ),
      ),
    ),
    taskJobs.length > 0 && h("p", { class: "label" }, "Earlier"),
    h(
      "ul",
      { class: "menu" },
      taskJobs.map(({ number, created }) =>
        h(
          MenuItem,
          { key: number, path: `maintain/${taskName}/${number}`, isCurrent: number === jobNumber },
          formatDateTime(created),
        ),
      ),
    ),
  );
}

/** @param {{taskName: string, job: Job}} props */
function TaskJob({ taskName, job }) {
  const { action } = job;
  const { Result, resultHasNotes } = TASKS[taskName];

  /** @type {import("../components/error-box.js").RecoveryActions} */
  const recovery = {
    extraOptions: ["resample", "date_order"].filter((option) => option in action),
    async onSetOption(option, value) {
      const source = { ...action.source, reading: { ...action.source.reading, [option]: value } };
      const changes = option in action ? { [option]: value } : { source };
      navigate(`maintain/${taskName}/${await startJob({ ...action, ...changes })}`);
    },
    buttons: h(Button, { onClick: () => navigate(`maintain/${taskName}`) }, "Back to the form"),
  };

  return h(
    JobView,
    { job, recovery },
    Result
      ? h(Result, { job })
      : h(Button, { onClick: () => navigate(`results/${job.number}`) }, "Open the run"),
    !resultHasNotes && h(MessageList, { messages: job.notes, class: "note" }),
    h(CommandBox, { command: job.command }),
  );
}
