// Modal dialogs.

import { h, render } from "preact";
import { Button } from "./button.js";

/**
 * Show a modal dialog, and resolve with the value passed to `close`, or with null on Escape.
 * @type {(title: string, renderContent: (close: (result: any) => void) => Children) => Promise<any>}
 */
export function showDialog(title, renderContent) {
  const { promise, resolve } = Promise.withResolvers();
  const dialog = document.createElement("dialog");
  /** @param {unknown} result */
  function close(result) {
    resolve(result);
    dialog.close();
    render(null, dialog);
    dialog.remove();
  }
  dialog.ariaLabel = title;
  dialog.oncancel = () => close(null);
  document.body.append(dialog);
  render([h("h2", null, title), renderContent(close)], dialog);
  dialog.showModal();
  return promise;
}

/**
 * Show `content` in a dialog with a "Close" button.
 * @type {(title: string, content: Children) => Promise<null>}
 */
export function showInfoDialog(title, content) {
  return showDialog(title, (close) => [
    content,
    h("div", { class: "row end" }, h(Button, { onClick: () => close(null) }, "Close")),
  ]);
}

/**
 * A dialog's "Cancel" button, followed by `children`.
 * @param {{close: (result: null) => void, children?: Children}} props
 */
export function DialogActions({ close, children }) {
  return h(
    "div",
    { class: "row end" },
    h(Button, { onClick: () => close(null) }, "Cancel"),
    children,
  );
}
