// The Results screen's sidebar: every run, and the choice of runs to compare.

import { signal } from "@preact/signals";
import { h } from "preact";
import { Button } from "../components/button.js";
import { MenuItem } from "../components/menu.js";
import { formatLabel } from "../format.js";
import {
  formatPrimaryMetric,
  formatRunTitle,
  getFinishedRuns,
  getModelPath,
  getRuns,
} from "../jobs.js";
import { navigate } from "../router.js";
import { settings, startJob } from "../store.js";

/** The job numbers of the runs that are checked for comparison. */
const checkedRuns = signal(/** @type {Set<number>} */ (new Set()));

/** @param {{currentNumber: number}} props */
export function RunList({ currentNumber }) {
  const canCompare = getFinishedRuns().length > 1;
  const checkedCount = checkedRuns.value.size;

  async function compareRuns() {
    const runs =
      checkedCount > 1
        ? getFinishedRuns().filter((run) => checkedRuns.value.has(run.number))
        : getFinishedRuns().slice(0, 2);
    const action = { action: "compare", runs: runs.map((run) => run.out).reverse() };
    navigate(`results/${await startJob(action)}`);
  }

  return h(
    "aside",
    null,
    canCompare &&
      h(
        Button,
        { onClick: compareRuns },
        checkedCount > 1 ? `Compare ${checkedCount} runs` : "Compare the last two",
      ),
    h(
      "ul",
      { class: "menu" },
      getRuns().map((run) =>
        h(RunItem, { key: run.number, run, isCurrent: run.number === currentNumber, canCompare }),
      ),
    ),
  );
}

/** @param {{run: Job, isCurrent: boolean, canCompare: boolean}} props */
function RunItem({ run, isCurrent, canCompare }) {
  const excludedCount = Object.keys(run.action.excluded ?? {}).length;
  const details = [
    run.summary?.study ?? run.action.plan?.study,
    excludedCount && `${excludedCount} excluded`,
    run.action.ranges?.length && "part of the range",
  ];
  const isActiveModel = getModelPath(run) === settings.value.routine.model;
  const checkbox = h("input", {
    type: "checkbox",
    "aria-label": `Compare run ${run.serial}`,
    checked: checkedRuns.value.has(run.number),
    onChange() {
      checkedRuns.value = checkedRuns.value.symmetricDifference(new Set([run.number]));
    },
  });
  return h(
    MenuItem,
    { path: `results/${run.number}`, isCurrent, control: canCompare && run.summary && checkbox },
    h("strong", null, formatRunTitle(run)),
    h(
      "span",
      null,
      formatRunStatus(run),
      " ",
      isActiveModel && h("span", { class: "badge good" }, "in use"),
    ),
    h("small", null, details.filter(Boolean).join(" · ")),
  );
}

/** @param {Job} run */
function formatRunStatus({ summary, state }) {
  if (!summary?.targets.length) return formatLabel(state);
  const unusableTarget = summary.targets.find(({ usable }) => !usable);
  if (unusableTarget) return `No usable model of ${unusableTarget.name}`;
  if (summary.targets.length === 1) return formatPrimaryMetric(summary.targets[0]);
  return summary.targets.map((target, index) => [
    index > 0 && h("br", null),
    `${target.name}: ${formatPrimaryMetric(target)}`,
  ]);
}
