// An error, with a control for the option that resolves it.

import { h } from "preact";
import { formatFileName } from "../format.js";
import { OPTIONS, READ_OPTIONS } from "../options.js";
import { Button } from "./button.js";
import { TextField } from "./fields.js";
import { MessageText } from "./message.js";

const MAX_CHOICE_BUTTONS = 30;

/** @typedef {(option: string, value: string | boolean) => unknown} OptionSetter */

/**
 * @typedef {object} RecoveryActions
 * @property {OptionSetter} [onSetOption] Called with the user's value for the error's option.
 * @property {string[]} [extraOptions] What `onSetOption` accepts besides the read options.
 * @property {Children} [buttons] Further actions.
 */

/** @param {{error: ErrorDetails} & RecoveryActions} props */
export function ErrorBox({ error, onSetOption, extraOptions = [], buttons }) {
  const { option, source, choices } = error;
  const control =
    option && onSetOption && (option in READ_OPTIONS || extraOptions.includes(option))
      ? h(OptionControl, { key: option, option, validChoices: choices, onSetOption })
      : null;
  const title = control
    ? "One thing to decide"
    : source && `${formatFileName(source)} needs attention`;
  return h(
    "div",
    { class: `callout error-box ${control ? "caution" : "bad"}`, role: "alert" },
    title && h("p", { class: "headline" }, title),
    h("p", null, h(MessageText, { message: error.message })),
    h("div", { class: "row" }, control, buttons),
  );
}

/** @param {{option: string, validChoices?: string[], onSetOption: OptionSetter}} props */
function OptionControl({ option, validChoices, onSetOption }) {
  const { label, choices: defaultChoices, isSwitch } = OPTIONS[option];
  if (isSwitch)
    return h(Button, { class: "primary", onClick: () => onSetOption(option, true) }, label);
  const choices = validChoices?.length ? validChoices : defaultChoices;
  if (!choices)
    return h(TextField, { label, value: "", onChange: (text) => onSetOption(option, text) });
  return [
    h("strong", null, `${label}:`),
    choices
      .slice(0, MAX_CHOICE_BUTTONS)
      .map((choice) =>
        h(Button, { key: choice, onClick: () => onSetOption(option, choice) }, choice),
      ),
  ];
}
