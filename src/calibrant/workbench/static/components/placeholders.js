// What a screen shows in place of content that is missing or loading.

import { h } from "preact";
import { navigate } from "../router.js";
import { Button } from "./button.js";

/** @param {{title: string, text: string, children?: Children}} props `children` are buttons. */
export function EmptyState({ title, text, children }) {
  return h(
    "div",
    { class: "empty" },
    h("h2", null, title),
    h("p", null, text),
    h("div", { class: "row" }, children),
  );
}

/** @param {{screen: "Data" | "Calibrate"}} props */
export function GoToButton({ screen }) {
  return h(
    Button,
    { class: "primary", onClick: () => navigate(screen.toLowerCase()) },
    `Go to ${screen}`,
  );
}

export function NoSpectra() {
  return h(
    EmptyState,
    { title: "No spectra yet", text: "Drop your files under Data, or try the demo there." },
    h(GoToButton, { screen: "Data" }),
  );
}

/** @param {{text: string}} props */
export function Spinner({ text }) {
  return h("p", { class: "spinner", role: "status" }, text);
}
