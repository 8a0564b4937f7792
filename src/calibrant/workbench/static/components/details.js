import { h } from "preact";
import { useState } from "preact/hooks";

/** @type {Set<string>} */
const openTitles = new Set();

/**
 * A collapsible section. One that was left open is open again when the user returns to its screen.
 * @param {{title: string, children?: Children}} props
 */
export function Details({ title, children }) {
  // The prop never changes, so after the first render the element owns its state.
  const [isInitiallyOpen] = useState(openTitles.has(title));
  /** @param {import("preact").TargetedEvent<HTMLDetailsElement>} event */
  function handleToggle({ currentTarget }) {
    if (currentTarget.open) openTitles.add(title);
    else openTitles.delete(title);
  }
  return h(
    "details",
    { open: isInitiallyOpen, onToggle: handleToggle },
    h("summary", null, title),
    children,
  );
}
