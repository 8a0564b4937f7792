// The command line that repeats a job.

import { h } from "preact";
import { renderQuery, useApiQuery } from "../query.js";
import { Button } from "./button.js";
import { showToast } from "./toast.js";

/** @param {{command: string}} props */
export function CommandBox({ command }) {
  async function copyCommand() {
    await navigator.clipboard.writeText(command);
    showToast(["Copied. Run it in the project's folder."]);
  }
  const title = command.startsWith("&") ? "The same in PowerShell" : "The same as a command";
  // Each token is an inline block, so that a line does not break after an option's hyphens.
  const tokens = command
    .split(" ")
    .map((token, index) => [index > 0 && " ", h("span", null, token)]);
  return h(
    "div",
    { class: "command" },
    h("p", null, title, h(Button, { class: "link", onClick: copyCommand }, "Copy")),
    h("code", { tabIndex: 0 }, tokens),
  );
}

/**
 * The command that `action` would run, or the error that prevents it.
 * @param {{action: object | null, shownError?: ErrorDetails}} props `shownError` is not repeated.
 */
export function CommandPreview({ action, shownError }) {
  const query = useApiQuery("preview_command", action && { action });
  if (shownError && JSON.stringify(shownError) === JSON.stringify(query.error)) return null;
  return h(
    "div",
    null,
    renderQuery(query, (command) => h(CommandBox, { command })),
  );
}
