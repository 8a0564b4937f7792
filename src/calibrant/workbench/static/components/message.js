// Messages from the server, rendered from their structured parts.

import { createContext, h } from "preact";
import { useContext } from "preact/hooks";
import { getOptionLabel } from "../options.js";
import { formatPathWithParams } from "../router.js";

/** True inside a view that opens the sample inspector for the route parameter `sample`. */
export const InspectorContext = createContext(false);

/** @param {{message: Message}} props */
export function MessageText({ message }) {
  if (typeof message === "string") return message;
  return message.parts.map((part) => {
    if (typeof part === "string") return part;
    if (part.type === "option") return formatOption(part);
    if (part.type === "path") return part.text;
    return [part.ids.map((id, index) => [index > 0 && ", ", h(SampleLink, { id })]), part.rest];
  });
}

/** @param {{messages: Message[], class?: string}} props */
export function MessageList({ messages, class: className }) {
  return h(
    "ul",
    { class: className },
    messages.map((message) => h("li", null, h(MessageText, { message }))),
  );
}

/**
 * A sample's ID, as a link to its inspector where there is one.
 * @param {{id: string}} props
 */
export function SampleLink({ id }) {
  if (!useContext(InspectorContext)) return id;
  return h("a", { class: "sample-link", href: `#/${formatPathWithParams({ sample: id })}` }, id);
}

/**
 * Return the label of the option's control, with the recommended value if there is one.
 * @param {OptionPart} part
 */
function formatOption({ name, value }) {
  const label = getOptionLabel(name);
  if (value === null || value === true) return `“${label}”`;
  return `“${label}: ${value === false ? "no" : [value].flat().join(", ")}”`;
}
