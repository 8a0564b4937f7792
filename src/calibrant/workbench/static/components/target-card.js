import { h } from "preact";
import { binRows, getExtent } from "../../../report/page/plots/arrays.js";
import { formatCompact, formatCount, formatList } from "../format.js";
import { Button } from "./button.js";

const BAR_COUNT = 14;

/**
 * A button for a column that could be a target, with a histogram of its values.
 * @param {{column: Column, onClick: () => unknown, isPressed?: boolean}} props
 */
export function TargetCard({ column: { name, numbers, levels, samples }, onClick, isPressed }) {
  const counts = numbers
    ? binRows(numbers, BAR_COUNT).map((rows) => rows.length)
    : levels.slice(0, BAR_COUNT).map(([, count]) => count);
  const maxCount = Math.max(...counts);
  const bars = counts.map((count) =>
    h("i", { style: { height: `${Math.ceil((100 * count) / maxCount)}%` } }),
  );
  const valuesText = numbers
    ? getExtent(numbers)
        .map((value) => formatCompact(value))
        .join(" to ")
    : formatList(
        levels.map(([level]) => level),
        3,
      );
  const sizeText = numbers
    ? formatCount(samples, "sample")
    : formatCount(levels.length, "class", "classes");
  return h(
    Button,
    { class: "choice-card target-card", "aria-label": name, "aria-pressed": isPressed, onClick },
    h("strong", { title: name }, name),
    h("span", { class: "histogram" }, bars),
    h("small", { title: valuesText }, valuesText),
    h("small", null, sizeText),
  );
}
