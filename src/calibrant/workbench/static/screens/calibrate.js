// The Calibrate screen: the targets and the search. Every other setting has a default.

import { h } from "preact";
import { getTargetColumns, hasOnlyIntegers } from "../columns.js";
import { Button } from "../components/button.js";
import { DatasetLoader } from "../components/dataset-loader.js";
import { Details } from "../components/details.js";
import { Checkbox, SelectField, TextField } from "../components/fields.js";
import { EmptyState, GoToButton, NoSpectra } from "../components/placeholders.js";
import { TargetCard } from "../components/target-card.js";
import { formatLabel } from "../format.js";
import { getOptionLabel } from "../options.js";
import { renderQuery, useApiQuery } from "../query.js";
import { SearchEditor, StudySettings } from "./calibrate-methods.js";
import { resolvePlan, updatePlan } from "./calibrate-plan.js";
import { RunPanel } from "./calibrate-run.js";

const PRESET_DESCRIPTIONS = {
  quick: "A first answer, from linear models.",
  standard: "Linear and curved models on several pretreatments. Right for most work.",
  thorough: "Adds costly methods, and validates the whole search. Much slower.",
};
// The most distinct values that an integer column may have to be offered as class codes.
const MAX_CLASS_CODE_COUNT = 20;
// The most distinct values that a column may have to be offered as a row filter.
const MAX_FILTER_LEVEL_COUNT = 12;

export function CalibrateScreen() {
  const catalogueQuery = useApiQuery("get_catalogue", {});
  /** @param {Dataset} dataset */
  function renderForm(dataset) {
    if (getTargetColumns(dataset).length) {
      return renderQuery(
        catalogueQuery,
        (catalogue) => h(CalibrateForm, { dataset, catalogue }),
        "Reading the files",
      );
    }
    return h(
      EmptyState,
      {
        title: "No reference values yet",
        text: "A calibration learns from the laboratory's results. Add the sheet that holds them.",
      },
      h(GoToButton, { screen: "Data" }),
    );
  }
  return h(DatasetLoader, {
    name: "data",
    class: "fill",
    fallback: h(NoSpectra, null),
    render: renderForm,
  });
}

/** @param {{dataset: Dataset, catalogue: Catalogue}} props */
function CalibrateForm({ dataset, catalogue }) {
  const plan = resolvePlan(dataset);
  return h(
    "div",
    { class: "split right" },
    h(
      "div",
      { class: "content" },
      h("h2", null, "What to predict"),
      h(TargetPicker, { dataset, plan }),
      h("h2", null, "How widely to search"),
      h(StudyPicker, {
        studies: catalogue.studies,
        selectedName: plan.tables.search ? null : plan.study,
      }),
      h(
        Details,
        { title: "Choose the methods yourself" },
        h(SearchEditor, { methods: catalogue.methods }),
      ),
      h(
        Details,
        { title: "More settings" },
        h(RowSettings, { dataset, plan }),
        h(StudySettings, { catalogue }),
      ),
    ),
    h(RunPanel, { dataset, plan }),
  );
}

/** @param {{dataset: Dataset, plan: Plan}} props */
function TargetPicker({ dataset, plan }) {
  const columns = getTargetColumns(dataset);
  const selectedColumns = columns.filter(({ name }) => plan.targets.includes(name));
  const onlyColumn = selectedColumns.length === 1 ? selectedColumns[0] : undefined;
  const levels = onlyColumn?.levels.map(([level]) => level) ?? [];
  const isClassTarget = onlyColumn && (onlyColumn.role === "class" || plan.kind === "class");
  const mayBeClassCodes =
    onlyColumn?.numbers &&
    hasOnlyIntegers(onlyColumn.numbers) &&
    levels.length > 0 &&
    levels.length <= MAX_CLASS_CODE_COUNT;

  /** @param {string} name */
  function toggleTarget(name) {
    const targets = plan.targets.includes(name)
      ? plan.targets.filter((other) => other !== name)
      : [...plan.targets, name];
    updatePlan({ targets, kind: null, genuine: null });
  }

  /** @type {LabeledOption[]} */
  const oneClassOptions = levels.map((level) => [level, `Is it genuine ${level}?`]);
  const questionField = h(SelectField, {
    label: "Question",
    options: [["", "Which class is it?"], ...oneClassOptions],
    value: plan.genuine,
    onChange: (genuine) => updatePlan({ genuine: genuine || null }),
  });
  const unitFields = selectedColumns
    .filter(({ role }) => role === "quantity")
    .map(({ name }) =>
      h(TextField, {
        key: name,
        label: `Unit of ${name}`,
        class: "short",
        placeholder: "optional",
        value: plan.units[name],
        onChange: (unit) => updatePlan({ units: { [name]: unit || null } }),
      }),
    );

  return [
    h(
      "div",
      { class: "cards" },
      columns.map((column) =>
        h(TargetCard, {
          key: column.name,
          column,
          isPressed: selectedColumns.includes(column),
          onClick: () => toggleTarget(column.name),
        }),
      ),
    ),
    h(
      "div",
      { class: "row inline" },
      isClassTarget ? questionField : unitFields,
      mayBeClassCodes &&
        h(Checkbox, {
          label: "These numbers are class codes",
          checked: plan.kind === "class",
          onChange: (checked) => updatePlan({ kind: checked ? "class" : null, genuine: null }),
        }),
    ),
  ];
}

/** @param {{studies: Catalogue["studies"], selectedName: string | null}} props */
function StudyPicker({ studies, selectedName }) {
  /** @type {(name: string, className: string, content: Children) => Children} */
  const renderButton = (name, className, content) =>
    h(
      Button,
      {
        key: name,
        class: className,
        title: studies.find((study) => study.name === name)?.text,
        "aria-label": formatLabel(name),
        "aria-pressed": name === selectedName,
        onClick: () => updatePlan({ study: name, tables: { search: null } }),
      },
      content,
    );
  const recipes = studies.filter(({ recipe }) => recipe);
  return [
    h(
      "div",
      { class: "cards three-columns" },
      Object.entries(PRESET_DESCRIPTIONS).map(([name, description]) =>
        renderButton(name, "choice-card", [
          h("strong", null, formatLabel(name)),
          h("small", null, description),
        ]),
      ),
    ),
    h(
      "div",
      { class: "row" },
      h("span", { class: "label" }, "Or follow a published study"),
      recipes.map(({ name }) => renderButton(name, "chip", formatLabel(name))),
    ),
    h("p", { class: "note" }, recipes.find(({ name }) => name === selectedName)?.text),
  ];
}

/** @param {{dataset: Dataset, plan: Plan}} props */
function RowSettings({ dataset, plan }) {
  const otherColumns = dataset.columns.filter(({ name }) => !plan.targets.includes(name));
  const conditions = otherColumns
    .filter(
      ({ levels, role }) =>
        role !== "split" && levels.length > 1 && levels.length <= MAX_FILTER_LEVEL_COUNT,
    )
    .flatMap(({ name, levels }) => levels.map(([level]) => `${name}=${level}`));
  const numericNames = otherColumns.filter(({ numbers }) => numbers).map(({ name }) => name);
  return h(
    "div",
    { class: "fields" },
    h(SelectField, {
      label: getOptionLabel("where"),
      options: [["", "Any value"], ...conditions],
      value: plan.where[0],
      onChange: (condition) => updatePlan({ where: condition ? [condition] : null }),
    }),
    h(SelectField, {
      label: getOptionLabel("weight"),
      options: [["", "Nothing"], ...numericNames],
      value: plan.weight,
      onChange: (weight) => updatePlan({ weight: weight || null }),
    }),
  );
}
