// The Predict screen's form: specification limits, the claimed class, and the options.

import { h } from "preact";
import { Button } from "../components/button.js";
import { Details } from "../components/details.js";
import { Checkbox, NumberInput, SelectField, TextField } from "../components/fields.js";
import { getOptionLabel } from "../options.js";
import { setReadOption } from "../sources.js";
import { getSource, settings, updateSettings, updateSource } from "../store.js";
import { getClassNames, getRegressionTargets, PREDICTION_SOURCE } from "./predict-actions.js";

/** @param {{model: ModelView}} props */
export function PredictionSettings({ model }) {
  const options = settings.value.routine;
  const classNames = getClassNames(model);
  /** @param {"average" | "resample"} name */
  const renderSwitch = (name) =>
    h(Checkbox, {
      label: getOptionLabel(name),
      checked: options[name],
      onChange: (checked) => updateSettings({ routine: { [name]: checked } }),
    });
  return [
    getRegressionTargets(model).map(({ name, unit }) => h(LimitFields, { key: name, name, unit })),
    classNames.length > 0 &&
      h(SelectField, {
        label: getOptionLabel("claimed"),
        options: [["", "Anything"], ...classNames],
        value: options.claimed,
        onChange: (claimed) => updateSettings({ routine: { claimed: claimed || null } }),
      }),
    h(
      Details,
      { title: "Options" },
      renderSwitch("average"),
      h(TextField, {
        label: getOptionLabel("name_pattern"),
        hint: "With {sample}_{scan}, A12_1 and A12_2 are scans of A12.",
        value: getSource(PREDICTION_SOURCE).reading.name_pattern,
        onChange: (pattern) => setReadOption(PREDICTION_SOURCE, "name_pattern", pattern),
      }),
      renderSwitch("resample"),
      h(
        Button,
        { class: "link", onClick: () => updateSource(PREDICTION_SOURCE, null) },
        "Forget how scans were read",
      ),
    ),
  ];
}

/** @param {{name: string, unit: string | null}} props */
function LimitFields({ name, unit }) {
  const limits = settings.value.routine.limits[name] ?? [null, null];
  const [lowerInput, upperInput] = ["Lower", "Upper"].map((bound, index) =>
    h(NumberInput, {
      label: `${bound} limit of ${name}`,
      placeholder: "no limit",
      unit,
      value: limits[index],
      onChange: (value) =>
        updateSettings({ routine: { limits: { [name]: limits.with(index, value) } } }),
    }),
  );
  return [
    h("p", { class: "label" }, `Specification of ${name}`),
    h("div", { class: "row" }, lowerInput, "to", upperInput, unit),
  ];
}
