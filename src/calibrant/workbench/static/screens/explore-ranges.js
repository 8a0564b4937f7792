// The ranges of the axis that a calibration uses.

import { h } from "preact";
import { useState } from "preact/hooks";
import { getExtent } from "../../../report/page/plots/arrays.js";
import { Button, RemoveButton } from "../components/button.js";
import { DialogActions, showDialog } from "../components/dialog.js";
import { NumberField, requireValidFields } from "../components/fields.js";
import { formatRange } from "../format.js";
import { settings, updateSettings } from "../store.js";

/**
 * Add a range, narrowed to the axis positions inside it and merged with those that it overlaps.
 *
 * A range with fewer than two positions is ignored.
 * @type {(range: Interval, axis: AxisView) => void}
 */
export function addRange([low, high], { positions }) {
  const innerPositions = positions.filter((position) => position >= low && position <= high);
  if (innerPositions.length < 2) return;
  const [first, last] = getExtent(innerPositions);
  // Round outwards to under half the spacing: the command stays short and includes both ends.
  const halfSpacing = (last - first) / innerPositions.length / 2;
  const scale = 10 ** Math.max(0, Math.ceil(-Math.log10(halfSpacing)));
  const [start, end] = [Math.floor(first * scale) / scale, Math.ceil(last * scale) / scale];
  const { ranges } = settings.value;
  const disjoint = ranges.filter(([from, to]) => to < start || from > end);
  const overlapping = ranges.filter((range) => !disjoint.includes(range));
  const merged = getExtent([start, end, ...overlapping.flat()]);
  updateSettings({ ranges: [...disjoint, merged].sort((a, b) => a[0] - b[0]) });
}

/** @param {{axis: AxisView}} props */
export function RangeList({ axis }) {
  const { ranges } = settings.value;
  const chips = ranges.map((range, index) => {
    const text = formatRange(range, axis);
    const removeRange = () => updateSettings({ ranges: ranges.toSpliced(index, 1) });
    return h(
      "span",
      { key: String(range), class: "chip" },
      text,
      h(RemoveButton, { label: `Stop keeping ${text}`, onClick: removeRange }),
    );
  });

  async function promptForRange() {
    const range = await showDialog("Keep a range", (close) => h(RangeForm, { axis, close }));
    if (range) addRange(range, axis);
  }

  return h(
    "div",
    { class: "row ranges" },
    h("span", { class: "label" }, "Range"),
    chips.length ? chips : h("span", null, "whole"),
    h(Button, { class: "link", onClick: promptForRange }, "Type one"),
  );
}

/** @param {{axis: AxisView, close: (range: Interval | null) => void}} props */
function RangeForm({ axis, close }) {
  const [bounds, setBounds] = useState(/** @type {number[]} */ (getExtent(axis.positions)));

  async function keepRange() {
    requireValidFields();
    close(getExtent(bounds));
  }

  return [
    h(
      "div",
      { class: "row" },
      ["From", "To"].map((label, index) =>
        h(NumberField, {
          key: label,
          label,
          value: bounds[index],
          onChange: (value) => setBounds(bounds.with(index, value ?? bounds[index])),
        }),
      ),
    ),
    h(DialogActions, { close }, h(Button, { class: "primary", onClick: keepRange }, "Keep")),
  ];
}

/**
 * A button that keeps only `ranges`, the parts of the axis that passed the channel checks.
 * @param {{ranges: Interval[] | null | undefined, axis: AxisView}} props
 */
export function RangeSuggestion({ ranges, axis }) {
  if (!ranges?.length) return null;
  const text =
    ranges.length > 2
      ? "only the rest"
      : ranges.map((range) => formatRange(range, axis)).join(" and ");
  return h(
    Button,
    { class: "chip caution", onClick: () => updateSettings({ ranges }) },
    `Parts are noisy or saturated. Keep ${text}`,
  );
}
