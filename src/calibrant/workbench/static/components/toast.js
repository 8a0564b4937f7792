// A transient notification at the bottom of the page.

import { signal } from "@preact/signals";
import { h } from "preact";
import { MessageText } from "./message.js";

const TOAST_DURATION_MS = 9000;

/** @typedef {{messages: Message[], onUndo?: () => void}} ToastContent */

const toast = signal(/** @type {ToastContent | null} */ (null));
let timeoutId = 0;

/**
 * Show `messages` as one text, in place of the current toast. `onUndo` adds an "Undo" button.
 * @type {(messages: Message[], onUndo?: () => void) => void}
 */
export function showToast(messages, onUndo) {
  toast.value = { messages, onUndo };
  clearTimeout(timeoutId);
  timeoutId = setTimeout(hideToast, TOAST_DURATION_MS);
}

function hideToast() {
  toast.value = null;
}

export function Toast() {
  const { messages, onUndo } = toast.value ?? {};
  function handleUndo() {
    hideToast();
    onUndo?.();
  }
  return h(
    "div",
    { id: "toast", role: "status" },
    messages &&
      h(
        "span",
        null,
        messages.map((message) => h(MessageText, { message })),
      ),
    onUndo && h("button", { type: "button", class: "link", onClick: handleUndo }, "Undo"),
  );
}
