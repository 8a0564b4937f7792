// A job's report, with a tab for each section.

import { h } from "preact";
import { downloadFile } from "../download.js";
import { renderQuery, useApiQuery } from "../query.js";
import { route, setRouteParams } from "../router.js";
import { Button } from "./button.js";
import { ReportSection } from "./report-blocks.js";

/** @param {{path: string}} props `path` is that of the report's HTML file. */
export function Report({ path }) {
  const query = useApiQuery("read_report", { path });
  return renderQuery(
    query,
    ({ sections }) => h(ReportTabs, { key: query.key, sections }),
    "Opening the report",
  );
}

/**
 * A report with a button that downloads it. It belongs directly below a heading.
 * @param {{job: Job, fileName: string}} props
 */
export function DownloadableReport({ job, fileName }) {
  const path = `${job.out}/${fileName}`;
  return [
    h(
      Button,
      { class: "heading-action", onClick: () => downloadFile(path) },
      "Download the report",
    ),
    h(Report, { path }),
  ];
}

/** @param {{sections: SectionBlock[]}} props */
function ReportTabs({ sections }) {
  const activeIndex = Math.max(
    0,
    sections.findIndex(({ title }) => title === route.value.params.section),
  );
  const tabs = sections.map(({ title }, index) =>
    h(
      Button,
      {
        key: index,
        "aria-pressed": index === activeIndex,
        onClick: () => setRouteParams({ section: index ? title : null }),
      },
      title,
    ),
  );
  return [
    h("div", { class: "tabs" }, tabs),
    h(
      "div",
      { class: "report" },
      h(ReportSection, {
        key: activeIndex,
        section: sections[activeIndex],
        isFirst: activeIndex === 0,
      }),
    ),
  ];
}
