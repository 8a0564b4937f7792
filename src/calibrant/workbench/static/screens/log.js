// The Log screen: the project's events, newest first.

import { h } from "preact";
import { callApi } from "../api.js";
import { Button } from "../components/button.js";
import { EmptyState } from "../components/placeholders.js";
import { downloadFile } from "../download.js";
import { renderQuery, useQuery } from "../query.js";
import { jobs, project, savedSettings } from "../store.js";

export function LogScreen() {
  // The server appends to the log when it saves the settings, and when a job starts or is stopped.
  const inputs = [savedSettings.value, jobs.value.map((job) => job.state)];
  const query = useQuery("log", inputs, () => callApi("read_log"));
  return h(
    "div",
    { class: "content narrow", "aria-busy": query.isLoading },
    renderQuery(query, (lines) => h(LogTable, { lines })),
  );
}

/**
 * Parse the lines of log.txt. An event is a comment, and its command, if any, is the next line.
 * @param {string[]} lines
 */
function parseLog(lines) {
  return lines.flatMap((line, index) => {
    const [, time, user, event] = line.match(/^# (\S+ \S+) (.*?): (.*)/) ?? [];
    const command = lines[index + 1]?.startsWith("#") ? "" : lines[index + 1];
    return time ? [{ index, time, user, event, command }] : [];
  });
}

/** @param {{lines: string[]}} props */
function LogTable({ lines }) {
  if (!lines.length) {
    return h(EmptyState, {
      title: "Nothing has happened yet",
      text: "Each action is recorded here, with the command that repeats it.",
    });
  }
  const rows = parseLog(lines)
    .toReversed()
    .map(({ index, time, user, event, command }) =>
      h(
        "tr",
        { key: index },
        h("td", { class: "brief" }, time),
        h("td", null, user),
        h("td", null, event, command && h("code", null, command)),
      ),
    );
  return [
    h(
      "div",
      { class: "heading" },
      h("h1", null, "Log"),
      h(Button, { onClick: () => downloadFile("log.txt") }, "Download"),
    ),
    h("p", { class: "note" }, `The commands run in ${project.value.directory}`),
    h(
      "table",
      { class: "log" },
      h(
        "thead",
        null,
        h(
          "tr",
          null,
          ["When", "Who", "What"].map((title) => h("th", null, title)),
        ),
      ),
      h("tbody", null, rows),
    ),
  ];
}
