// The forms for the tables of a study file: a custom search, and the other settings.

import { Fragment, h } from "preact";
import { Button, RemoveButton } from "../components/button.js";
import { ParameterField, StepListEditor } from "../components/method-editor.js";
import { settings } from "../store.js";
import { updatePlan } from "./calibrate-plan.js";

/** @typedef {{pretreatments: Step[][], selections?: (Step | "all")[], models: Step[], inner_cv?: Step[]}} Search */

const TABLE_TITLES = {
  validation: "Cross-validation",
  final: "The final model",
  data: "The data",
  paper: "A recipe's own use of the test set",
};

/** @param {object} patch */
function updateTables(patch) {
  updatePlan({ tables: patch });
}

/** @param {{methods: Catalogue["methods"]}} props */
export function SearchEditor({ methods }) {
  const { tables } = settings.value.plan;
  /** @type {Search} */
  const search = tables.search?.[0] ?? { pretreatments: [[]], models: [] };
  const { pretreatments, selections = [], models, inner_cv = [] } = search;
  /** @param {Partial<Search>} changes */
  const updateSearch = (changes) => updateTables({ search: [{ ...search, ...changes }] });

  const alternatives = pretreatments.map((steps, index) =>
    h(
      "div",
      { key: index, class: "alternative" },
      h("span", { class: "label" }, index ? "or" : "try"),
      !steps.length && h("span", null, "none"),
      h(StepListEditor, {
        methods: methods.pretreatment,
        steps,
        onChange: (edited) => updateSearch({ pretreatments: pretreatments.with(index, edited) }),
      }),
      pretreatments.length > 1 &&
        h(RemoveButton, {
          label: "Remove this alternative",
          onClick: () => updateSearch({ pretreatments: pretreatments.toSpliced(index, 1) }),
        }),
    ),
  );

  return [
    h(
      "p",
      { class: "note" },
      "Every combination is tried and validated, in place of the search above.",
    ),
    h("h3", null, "Models"),
    h(StepListEditor, {
      methods: methods.model,
      steps: models,
      addLabel: "Add a model",
      onChange: (steps) => updateSearch({ models: steps }),
    }),
    h("h3", null, "Pretreatments"),
    alternatives,
    h(
      Button,
      { class: "link", onClick: () => updateSearch({ pretreatments: [...pretreatments, []] }) },
      "Add an alternative",
    ),
    h("h3", null, "Wavelength selections, beside the whole range"),
    h(StepListEditor, {
      methods: methods.selection,
      steps: selections.filter((selection) => selection !== "all"),
      addLabel: "Add a selection",
      onChange: (steps) => updateSearch({ selections: ["all", ...steps] }),
    }),
    h("h3", null, "Folds by which methods tune themselves"),
    h(StepListEditor, {
      methods: methods["fold scheme"],
      steps: inner_cv,
      addLabel: "Add a scheme",
      onChange: (steps) => updateSearch({ inner_cv: steps }),
    }),
    tables.search &&
      h(
        "div",
        { class: "row" },
        h(Button, { onClick: () => updateTables({ search: null }) }, "Go back to the search above"),
      ),
  ];
}

/** @param {{catalogue: Catalogue}} props */
export function StudySettings({ catalogue }) {
  const { tables } = settings.value.plan;
  const { splitter, screens = [] } = tables.data ?? {};

  /** @param {Step[]} steps The last is the new splitter. */
  function setSplitter(steps) {
    const step = steps.at(-1);
    // A merge patch keeps the keys that it does not name, so it must remove the old parameters.
    const removals = Object.fromEntries(Object.keys(splitter ?? {}).map((key) => [key, null]));
    updateTables({ data: { splitter: step ? { ...removals, ...step } : null } });
  }

  const seedField = h(ParameterField, {
    parameter: { name: "seed", default: 0, choices: [], is_numeric: true },
    value: tables.seed,
    onChange: (seed) => updateTables({ seed }),
  });

  return [
    Object.entries(TABLE_TITLES).map(([table, title]) =>
      h(
        Fragment,
        { key: table },
        h("h3", null, title),
        h(
          "div",
          { class: "fields" },
          catalogue.tables[table].map((parameter) =>
            h(ParameterField, {
              key: parameter.name,
              parameter,
              value: tables[table]?.[parameter.name],
              defaultText: "default",
              onChange: (value) => updateTables({ [table]: { [parameter.name]: value } }),
            }),
          ),
          table === "validation" && seedField,
        ),
      ),
    ),
    h("h3", null, "Set a test set aside, if there is none"),
    h(StepListEditor, {
      methods: catalogue.methods.splitter,
      steps: splitter ? [splitter] : [],
      addLabel: "Choose a split",
      onChange: setSplitter,
    }),
    h("h3", null, "Screen out unusual samples"),
    h(StepListEditor, {
      methods: catalogue.methods.screen,
      steps: screens,
      addLabel: "Add a screen",
      onChange: (steps) => updateTables({ data: { screens: steps.length ? steps : null } }),
    }),
  ];
}
