// The form for a source: its files, the role of each, and the read options.

import { h } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { formatFileName } from "../format.js";
import { getOptionLabel, READ_OPTIONS } from "../options.js";
import { setReadOption } from "../sources.js";
import { getSource, updateSettings, updateSource } from "../store.js";
import { RemoveButton } from "./button.js";
import { Details } from "./details.js";
import { UploadButton } from "./dropzone.js";
import { Checkbox, Select, SelectField, TextField } from "./fields.js";

/** @typedef {"spectra" | "references" | "test" | "axis"} FileRole */

/** @type {Partial<Record<FileRole, string>>} */
const UPLOAD_LABELS = { references: "Add a separate sheet", test: "Add a separate test set" };

/**
 * @param {object} props
 * @param {string} props.name The source's name.
 * @param {FileRole[]} props.roles The roles that a file can have.
 * @param {object} [props.resetPatch] Applied to the settings when the last spectra are removed.
 */
export function SourceFiles({ name, roles, resetPatch }) {
  const pathsByRole = getPathsByRole(getSource(name));
  // A file whose role changes is mounted again in another list, where it takes the focus back.
  const pathToFocus = useRef("");
  useLayoutEffect(() => {
    pathToFocus.current = "";
  });

  /** @type {(path: string, role: FileRole | null) => void} */
  function assignRole(path, role) {
    const source = getSource(name);
    const patch = createRolePatch(source, path, role);
    const removesLastSpectra = !role && source.spectra.length > 0 && !patch.spectra.length;
    if (removesLastSpectra) updateSettings({ sources: { [name]: null }, ...resetPatch });
    else updateSource(name, patch);
  }

  /** @param {FileRole} role */
  function renderFiles(role) {
    const items = pathsByRole[role].map((path) =>
      h(FileItem, {
        key: path,
        path,
        role,
        roles,
        autoFocus: path === pathToFocus.current,
        onRoleChange(nextRole) {
          pathToFocus.current = path;
          assignRole(path, nextRole);
        },
      }),
    );
    const heading = h("p", { class: "label" }, getOptionLabel(role));
    if (items.length) return [heading, h("ul", { class: "files" }, items)];
    const label = UPLOAD_LABELS[role];
    const mode = role === "test" ? "files" : "file";
    return (
      label && [
        heading,
        h(UploadButton, { label, mode, onUpload: (path) => assignRole(path, role) }),
      ]
    );
  }

  return h(
    "div",
    { class: "source" },
    roles.map(renderFiles),
    h(
      Details,
      { title: "How the files are read" },
      Object.keys(READ_OPTIONS).map((option) => h(ReadOptionField, { key: option, name, option })),
      h(UploadButton, {
        label: "Take the axis from a file",
        onUpload: (path) => setReadOption(name, "axis", path),
      }),
    ),
  );
}

/**
 * @param {object} props
 * @param {string} props.path
 * @param {FileRole} props.role
 * @param {FileRole[]} props.roles
 * @param {boolean} props.autoFocus
 * @param {(role: FileRole | null) => void} props.onRoleChange Gets null to remove the file.
 */
function FileItem({ path, role, roles, autoFocus, onRoleChange }) {
  const selectRef = useRef(/** @type {HTMLSelectElement | null} */ (null));
  useLayoutEffect(() => {
    if (autoFocus) selectRef.current?.focus();
  }, []);
  const fileName = formatFileName(path);
  return h(
    "li",
    { title: path },
    h("span", null, fileName),
    h(Select, {
      selectRef,
      label: `What ${fileName} holds`,
      title: "Change what this holds",
      options: roles.map((value) => /** @type {LabeledOption} */ ([value, getOptionLabel(value)])),
      value: role,
      onChange: (value) => onRoleChange(/** @type {FileRole} */ (value)),
    }),
    h(RemoveButton, { label: `Remove ${fileName}`, onClick: () => onRoleChange(null) }),
  );
}

/** @param {{name: string, option: string}} props */
function ReadOptionField({ name, option }) {
  const { label, choices, isSwitch } = READ_OPTIONS[option];
  const value = getSource(name).reading[option] ?? "";
  const onChange = (/** @type {string | boolean} */ next) => setReadOption(name, option, next);
  if (isSwitch) return h(Checkbox, { label, checked: Boolean(value), onChange });
  if (choices)
    return h(SelectField, {
      label,
      options: [["", "Automatic"], ...choices],
      value: String(value),
      onChange,
    });
  return h(TextField, {
    label,
    value,
    onChange,
    placeholder: option === "name_pattern" ? "None" : "Automatic",
  });
}

/** @type {(source: Source) => Record<FileRole, string[]>} */
function getPathsByRole({ spectra, references, test, reading }) {
  return {
    spectra,
    references: references ? [references] : [],
    test,
    axis: reading.axis ? [String(reading.axis)] : [],
  };
}

/**
 * Return the patch of `source` that gives `path` another role, or removes it if `role` is null.
 *
 * A source has one reference table and one axis file. A file that loses that role becomes spectra.
 * @param {Source} source
 * @param {string} path
 * @param {FileRole | null} role
 */
function createRolePatch(source, path, role) {
  const paths = getPathsByRole(source);
  for (const key of /** @type {FileRole[]} */ (Object.keys(paths))) {
    paths[key] = paths[key].filter((other) => other !== path);
  }
  if (role === "references" || role === "axis") paths.spectra.push(...paths[role].splice(0));
  if (role) paths[role].push(path);
  return {
    spectra: paths.spectra,
    test: paths.test,
    references: paths.references[0] ?? null,
    reading: { axis: paths.axis[0] ?? null },
  };
}
