// Forms for any registered method, generated from the catalogue's description of its parameters.

import { h } from "preact";
import { useRef } from "preact/hooks";
import { formatLabel } from "../format.js";
import { RemoveButton } from "./button.js";
import { Details } from "./details.js";
import { NOT_A_NUMBER_MESSAGE, Select, SelectField, TextField } from "./fields.js";

/** @type {Record<string, string>} */
const PARAMETER_LABELS = { cv: "Inner folds", random_state: "Seed" };
/** @type {Record<string, string>} */
const METHOD_LABELS = {
  kennard_stone: "Kennard-Stone",
  monte_carlo: "Monte Carlo",
  pca: "PCA",
  spxy: "SPXY",
};

/** @param {string} name A class name, which is unchanged, or a snake_case name. */
function formatMethodName(name) {
  return METHOD_LABELS[name] ?? formatLabel(name);
}

/**
 * Parse a number (with a decimal point or comma), a boolean or a list. Other text stays a string.
 * @param {string} text
 */
function parseValue(text) {
  // JSON rejects numbers such as ".5" and "05".
  if (/^-?\d*[.,]?\d+$/.test(text)) return Number(text.replace(",", "."));
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/**
 * Return an error message unless `text` is empty, a number or a list of numbers.
 * @param {string} text
 */
function validateNumbers(text) {
  return !text || [parseValue(text)].flat().every(Number.isFinite) ? "" : NOT_A_NUMBER_MESSAGE;
}

/** @param {unknown} value */
function formatValue(value) {
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** @param {unknown} value */
function formatChoice(value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  return formatValue(value).replaceAll("_", " ");
}

/**
 * Format a step in the command line's syntax, such as `SavitzkyGolay(window=11)`.
 * @param {Step} step
 */
export function formatStep({ method, ...parameters }) {
  const args = Object.entries(parameters).map(([name, value]) => {
    const literal = typeof value === "boolean" ? formatLabel(String(value)) : JSON.stringify(value);
    return `${name}=${literal}`;
  });
  return args.length ? `${method}(${args.join(", ")})` : method;
}

/**
 * @param {object} props
 * @param {Parameter} props.parameter
 * @param {unknown} props.value Undefined if the parameter has its default.
 * @param {(value: unknown) => void} props.onChange Gets null when the field is cleared.
 * @param {string} [props.defaultText] Shown while the parameter has its default.
 */
export function ParameterField({
  parameter,
  value,
  onChange,
  defaultText = formatChoice(parameter.default ?? "auto"),
}) {
  const { name, choices } = parameter;
  const props = {
    label: PARAMETER_LABELS[name] ?? formatLabel(name.replace(/^n_/, "number of ")),
    value: value === undefined ? "" : formatValue(value),
    onChange: (/** @type {string} */ text) => onChange(text ? parseValue(text) : null),
  };
  const validate = parameter.is_numeric ? validateNumbers : undefined;
  if (!choices.length) return h(TextField, { ...props, validate, placeholder: defaultText });
  /** @type {LabeledOption[]} */
  const options = choices.map((choice) => [formatValue(choice), formatChoice(choice)]);
  return h(SelectField, { ...props, options: [["", `(${defaultText})`], ...options] });
}

/**
 * An editable list of steps, each a method with its parameters.
 * @param {object} props
 * @param {Method[]} props.methods The methods that can be added.
 * @param {Step[]} props.steps
 * @param {(steps: Step[]) => void} props.onChange
 * @param {string} [props.addLabel]
 */
export function StepListEditor({ methods, steps, onChange, addLabel = "Add a step" }) {
  const selectRef = useRef(/** @type {HTMLSelectElement | null} */ (null));
  /** @type {LabeledOption[]} */
  const methodOptions = methods.map(({ name }) => [name, formatMethodName(name)]);

  /** @param {number} index */
  function removeStep(index) {
    selectRef.current?.focus();
    onChange(steps.toSpliced(index, 1));
  }

  return h(
    "div",
    { class: "step-list" },
    // Steps have no IDs, and a method may occur twice, so the key includes the index.
    steps.map((step, index) =>
      h(StepEditor, {
        key: `${index}:${step.method}`,
        step,
        method: methods.find(({ name }) => name === step.method),
        onChange: (edited) => onChange(steps.with(index, edited)),
        onRemove: () => removeStep(index),
      }),
    ),
    h(Select, {
      selectRef,
      label: addLabel,
      options: [["", `${addLabel}…`], ...methodOptions],
      value: "",
      onChange: (method) => method && onChange([...steps, { method }]),
    }),
  );
}

/** @param {{step: Step, method?: Method, onChange: (step: Step) => void, onRemove: () => void}} props */
function StepEditor({ step, method, onChange, onRemove }) {
  const [summary, ...paragraphs] = (method?.text ?? "").split("\n\n");
  const title = formatMethodName(step.method);

  /** @type {(name: string, value: unknown) => void} */
  function setParameter(name, value) {
    const edited = { ...step, [name]: value };
    if (value === null) delete edited[name];
    onChange(edited);
  }

  return h(
    "div",
    { class: "step" },
    h(
      "header",
      null,
      h("strong", null, title),
      h("span", { class: "note" }, summary),
      h(RemoveButton, { label: `Remove ${title}`, onClick: onRemove }),
    ),
    h(
      "div",
      { class: "fields" },
      method?.settings.map((parameter) =>
        h(ParameterField, {
          key: parameter.name,
          parameter,
          value: step[parameter.name],
          onChange: (value) => setParameter(parameter.name, value),
        }),
      ),
    ),
    paragraphs.length > 0 &&
      h(Details, { title: `About ${title}` }, h("pre", null, paragraphs.join("\n\n"))),
  );
}
