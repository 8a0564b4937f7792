import { h } from "preact";

/**
 * A link in a sidebar's `ul.menu`.
 * @param {object} props
 * @param {string} props.path
 * @param {boolean} props.isCurrent
 * @param {Children} [props.control] Shown beside the link.
 * @param {Children} [props.children]
 */
export function MenuItem({ path, isCurrent, control, children }) {
  return h(
    "li",
    null,
    h("a", { href: `#/${path}`, "aria-current": isCurrent ? "page" : undefined }, children),
    control,
  );
}
