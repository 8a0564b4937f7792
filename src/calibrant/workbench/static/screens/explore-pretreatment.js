// The pretreatment that Explore previews. It is the route parameter `pretreat`.

import { h } from "preact";
import { useState } from "preact/hooks";
import { Button } from "../components/button.js";
import { DialogActions, showDialog } from "../components/dialog.js";
import { SelectField } from "../components/fields.js";
import { formatStep, StepListEditor } from "../components/method-editor.js";
import { renderQuery, useApiQuery } from "../query.js";
import { route, setRouteParams } from "../router.js";

const COMMON_PRETREATMENTS = [
  "SNV",
  "MSC",
  "Detrend",
  "1st derivative",
  "2nd derivative",
  "1st derivative + SNV",
];
const CUSTOM_OPTION = "Build your own…";
const STEP_SEPARATOR = " + ";

export function getPretreatmentSteps() {
  return route.value.params.pretreat?.split(STEP_SEPARATOR) ?? [];
}

export function PretreatmentField() {
  const value = route.value.params.pretreat ?? "";
  const names = [...COMMON_PRETREATMENTS, value].filter(Boolean);
  return h(SelectField, {
    label: "Preview",
    options: [["", "None"], ...names, CUSTOM_OPTION],
    value,
    onChange: selectPretreatment,
  });
}

/** @param {string} option */
async function selectPretreatment(option) {
  if (option !== CUSTOM_OPTION) return setRouteParams({ pretreat: option });
  /** @type {Step[] | null} */
  const steps = await showDialog("Preview a pretreatment", (close) =>
    h(PretreatmentEditor, { close }),
  );
  if (steps) setRouteParams({ pretreat: steps.map(formatStep).join(STEP_SEPARATOR) });
}

/** @param {{close: (steps: Step[] | null) => void}} props */
function PretreatmentEditor({ close }) {
  const [steps, setSteps] = useState(/** @type {Step[]} */ ([]));
  return [
    renderQuery(useApiQuery("get_catalogue", {}), ({ methods }) =>
      h(StepListEditor, { methods: methods.pretreatment, steps, onChange: setSteps }),
    ),
    h(
      DialogActions,
      { close },
      h(Button, { class: "primary", onClick: () => close(steps) }, "Preview"),
    ),
  ];
}
