// Form controls. Each is controlled: it shows `value`, and reports an edit through `onChange`.

import { h } from "preact";
import { useId, useState } from "preact/hooks";
import { ApiError } from "../api.js";

export const NOT_A_NUMBER_MESSAGE = "Type a number such as 1250 or 1.25.";

/** @typedef {import("preact").TargetedEvent<HTMLInputElement>} InputEvent */

/**
 * @typedef {object} InputProps
 * @property {string} label The accessible name.
 * @property {string | number | boolean | null | undefined} value
 * @property {string} [placeholder]
 * @property {string} [class]
 * @property {boolean} [spellcheck]
 */

/**
 * @typedef {InputProps & {
 *   onChange: (text: string) => unknown,
 *   validate?: (text: string) => string,
 *   inputMode?: "decimal",
 * }} TextInputProps `validate` returns an error message, or "" for valid text.
 * @typedef {InputProps & {
 *   onChange: (value: number | null) => unknown,
 *   unit?: string | null,
 *   isPositive?: boolean,
 * }} NumberInputProps `unit` may be typed after the number.
 */

/**
 * @typedef {object} SelectProps
 * @property {string} label The accessible name.
 * @property {SelectOption[]} options
 * @property {string | null | undefined} value The first option is shown if none has this value.
 * @property {(value: string) => unknown} onChange
 * @property {string} [title]
 * @property {import("preact").Ref<HTMLSelectElement>} [selectRef]
 */

/**
 * A text input that reports its trimmed text on Enter or blur.
 *
 * Until then the text is a local draft, which a change of `value` does not overwrite. Invalid
 * text is never reported: it stays, with its reason, and makes `requireValidFields` throw.
 * @param {TextInputProps} props
 */
export function TextInput({ label, value, onChange, validate, ...attributes }) {
  const [draft, setDraft] = useState(/** @type {string | null} */ (null));
  const committedText = String(value ?? "");
  const errorId = useId();
  const error = draft === null ? "" : validate?.(draft.trim());

  /** @param {InputEvent} event */
  function commitDraft({ currentTarget: input }) {
    const text = input.value.trim();
    if (validate?.(text)) return;
    setDraft(null);
    onChange(text);
  }

  return [
    h("input", {
      ...attributes,
      "aria-label": label,
      "aria-invalid": Boolean(error),
      "aria-describedby": error ? errorId : undefined,
      value: draft ?? committedText,
      onInput: (/** @type {InputEvent} */ event) => setDraft(event.currentTarget.value),
      onChange: commitDraft,
      // No change event fires for text that was typed and then restored.
      onBlur: () => draft === committedText && setDraft(null),
    }),
    error && h("small", { id: errorId, class: "field-error bad" }, error),
  ];
}

/**
 * Focus the first field on the page that has invalid text, and throw an `ApiError` that names it.
 *
 * Such a field's setting still has its previous value, which is not what the user sees.
 */
export function requireValidFields() {
  const input = document.querySelector('input[aria-invalid="true"]');
  if (!(input instanceof HTMLInputElement)) return;
  input.closest("details")?.toggleAttribute("open", true);
  input.focus();
  throw new ApiError({
    message: `“${input.ariaLabel}” cannot be “${input.value}”. Correct it, then try again.`,
  });
}

/**
 * Return null for empty text, and NaN for text that is not a number with an optional `unit`.
 * @type {(text: string, unit?: string | null) => number | null}
 */
function parseNumber(text, unit) {
  if (!text) return null;
  const numberText = unit && text.endsWith(unit) ? text.slice(0, -unit.length).trim() : text;
  // In "1,250" the comma may be a decimal mark or a thousands separator.
  const isAmbiguous = /^-?[1-9]\d{0,2},\d{3}$/.test(numberText);
  return numberText && !isAmbiguous ? Number(numberText.replace(",", ".")) : Number.NaN;
}

/**
 * A number input that accepts a decimal point or comma, and reports null when emptied.
 * @param {NumberInputProps} props
 */
export function NumberInput({ onChange, unit, isPositive = false, ...props }) {
  /** @param {string} text */
  function validateNumber(text) {
    const value = parseNumber(text, unit);
    if (value === null) return "";
    if (!Number.isFinite(value)) return NOT_A_NUMBER_MESSAGE;
    return isPositive && value <= 0 ? "Type a number above zero." : "";
  }

  return h(TextInput, {
    class: "short",
    inputMode: "decimal",
    ...props,
    validate: validateNumber,
    onChange: (text) => onChange(parseNumber(text, unit)),
  });
}

/** @param {SelectProps} props */
export function Select({ label, options, value, onChange, title, selectRef }) {
  const labels = new Map(
    options.map((option) => (Array.isArray(option) ? option : [option, option])),
  );
  const [firstValue] = labels.keys();
  const selectedValue = labels.has(value ?? "") ? (value ?? "") : firstValue;

  /** @param {import("preact").TargetedEvent<HTMLSelectElement>} event */
  function handleChange({ currentTarget: select }) {
    const nextValue = select.value;
    // An option that runs a command leaves `value` unchanged, so no render would restore it.
    select.value = selectedValue;
    onChange(nextValue);
  }

  return h(
    "select",
    { ref: selectRef, "aria-label": label, title, value: selectedValue, onChange: handleChange },
    [...labels].map(([key, text]) => h("option", { key, value: key }, text)),
  );
}

/** @param {{label: string, checked: boolean, onChange: (checked: boolean) => unknown}} props */
export function Checkbox({ label, checked, onChange }) {
  return h(
    "label",
    { class: "checkbox" },
    h("input", {
      type: "checkbox",
      "aria-label": label,
      checked,
      onChange: (/** @type {InputEvent} */ event) => onChange(event.currentTarget.checked),
    }),
    label,
  );
}

/**
 * A control with a visible label above it and an optional hint below.
 * @param {{label: string, hint?: string, children?: Children}} props
 */
export function Field({ label, hint, children }) {
  return h(
    "label",
    { class: "field" },
    h("span", null, label),
    children,
    hint && h("small", null, hint),
  );
}

/** @param {TextInputProps & {hint?: string}} props */
export function TextField({ hint, ...props }) {
  return h(Field, { label: props.label, hint }, h(TextInput, props));
}

/** @param {NumberInputProps} props */
export function NumberField(props) {
  return h(Field, { label: props.label }, h(NumberInput, props));
}

/** @param {SelectProps} props */
export function SelectField(props) {
  return h(Field, { label: props.label }, h(Select, props));
}
