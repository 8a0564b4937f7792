import { h } from "preact";
import { useState } from "preact/hooks";
import { getErrorDetails } from "../api.js";
import { showToast } from "./toast.js";

/**
 * A button whose `onClick` may be asynchronous.
 *
 * Until the returned promise settles, the button is busy and ignores clicks. An `ApiError` is shown
 * as a toast.
 * @param {{onClick: () => unknown} & Omit<import("preact").ButtonHTMLAttributes, "onClick">} props
 */
export function Button({ onClick, ...attributes }) {
  const [isBusy, setBusy] = useState(false);

  async function handleClick() {
    if (isBusy) return;
    const result = onClick();
    if (!(result instanceof Promise)) return;
    setBusy(true);
    try {
      await result;
    } catch (error) {
      showToast([getErrorDetails(error).message]);
    } finally {
      setBusy(false);
    }
  }

  return h("button", { type: "button", ...attributes, "aria-busy": isBusy, onClick: handleClick });
}

/**
 * A "×" button. `label` is its accessible name.
 * @param {{label: string, onClick: () => unknown}} props
 */
export function RemoveButton({ label, onClick }) {
  return h(Button, { class: "icon", "aria-label": label, onClick }, "×");
}
