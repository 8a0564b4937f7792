// The navigation bar, and the screen that the route selects.

import { computed } from "@preact/signals";
import { h } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { formatLabel } from "./format.js";
import { formatRunTitle, getJobs, getStageFraction } from "./jobs.js";
import { route } from "./router.js";
import { CalibrateScreen } from "./screens/calibrate.js";
import { DataScreen } from "./screens/data.js";
import { ExploreScreen } from "./screens/explore.js";
import { LogScreen } from "./screens/log.js";
import { MaintainScreen } from "./screens/maintain.js";
import { PredictScreen } from "./screens/predict.js";
import { ResultsScreen } from "./screens/results.js";
import { project } from "./store.js";

const MAX_ACTIVE_JOB_LINKS = 2;

/** @type {Record<string, import("preact").FunctionComponent>} */
const SCREENS = {
  data: DataScreen,
  explore: ExploreScreen,
  calibrate: CalibrateScreen,
  results: ResultsScreen,
  predict: PredictScreen,
  maintain: MaintainScreen,
  log: LogScreen,
};

const screenName = computed(() => {
  const [name] = route.value.segments;
  return Object.hasOwn(SCREENS, name) ? name : "data";
});

export function CurrentScreen() {
  const title = `${formatLabel(screenName.value)} · ${project.value.name} · calibrant`;
  useLayoutEffect(() => {
    document.title = title;
  }, [title]);
  return h(SCREENS[screenName.value], null);
}

export function AppBar() {
  const links = Object.keys(SCREENS).map((name) =>
    h(
      "a",
      {
        key: name,
        href: `#/${name}`,
        class: name === "log" ? "secondary" : undefined,
        "aria-current": name === screenName.value ? "page" : undefined,
      },
      formatLabel(name),
    ),
  );
  return [
    h(
      "div",
      { class: "brand" },
      h("img", { src: "/workbench/static/icon.svg", alt: "" }),
      "calibrant",
    ),
    // Not a <nav>, which page.css lays out as the report's table of contents.
    h(
      "div",
      { class: "nav-links", role: "navigation" },
      links,
      h("a", { class: "secondary", href: "manual/", target: "_blank" }, "Manual"),
    ),
    h(ActiveJobs, null),
    h("div", { class: "project", title: project.value.directory }, project.value.name),
  ];
}

function ActiveJobs() {
  const links = getJobs("fit", "update", "watch")
    .filter((job) => job.state === "running")
    .slice(0, MAX_ACTIVE_JOB_LINKS)
    .map((job) => {
      const key = job.number;
      if (job.action.action === "watch")
        return h("a", { key, href: `#/predict/${key}` }, "Watching a folder");
      const fraction = getStageFraction(job.progress);
      const percent = fraction ? ` ${Math.floor(100 * fraction)}%` : "";
      const text = `${formatRunTitle(job)} · ${job.progress?.stage ?? "Starting"}${percent}`;
      return h("a", { key, href: `#/results/${key}` }, text);
    });
  return h("div", { class: "active-jobs" }, links);
}
