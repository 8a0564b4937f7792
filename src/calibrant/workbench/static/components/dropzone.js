// Controls that add files to the project.

import { h } from "preact";
import { useRef, useState } from "preact/hooks";
import { callApi, getErrorDetails } from "../api.js";
import { formatCount } from "../format.js";
import { listDroppedFiles, uploadFiles } from "../upload.js";
import { Button } from "./button.js";
import { pickDirectory } from "./directory-picker.js";
import { ErrorBox } from "./error-box.js";

/** @import { UploadEntry, UploadProgress } from "../upload.js" */
/** @typedef {{progress?: UploadProgress, isClassifying?: boolean, error?: ErrorDetails}} Status */

/**
 * An area that takes dropped or chosen files, and has the server classify them.
 * @param {object} props
 * @param {string} props.title
 * @param {(upload: Upload) => unknown} props.onUpload
 * @param {string} [props.hint]
 * @param {"large" | "prominent"} [props.variant]
 * @param {Children} [props.children] Replaces the button that picks a directory without copying it.
 */
export function Dropzone({ title, onUpload, hint, variant, children }) {
  const [status, setStatus] = useState(/** @type {Status} */ ({}));
  const [isDragOver, setDragOver] = useState(false);

  /** @param {() => Promise<string | null>} getDirectory */
  async function addDirectory(getDirectory) {
    try {
      const directory = await getDirectory();
      if (directory) {
        setStatus({ isClassifying: true });
        await onUpload(await callApi("classify_files", { path: directory }));
      }
      setStatus({});
    } catch (error) {
      setStatus({ error: getErrorDetails(error) });
    }
  }

  /** @param {UploadEntry[] | Promise<UploadEntry[]>} entries */
  function addFiles(entries) {
    addDirectory(async () => uploadFiles(await entries, (progress) => setStatus({ progress })));
  }

  /** @param {DragEvent} event */
  function handleDrop({ dataTransfer }) {
    setDragOver(false);
    if (dataTransfer?.files.length) addFiles(listDroppedFiles(dataTransfer));
  }

  return h(
    "div",
    {
      class: `dropzone ${variant ?? ""} ${isDragOver ? "drag-over" : ""}`,
      role: "group",
      "aria-label": title,
      onDragOver: () => setDragOver(true),
      onDragLeave: () => setDragOver(false),
      onDrop: handleDrop,
    },
    h("p", { class: "title" }, title),
    hint && h("p", { class: "note" }, hint),
    h(
      "div",
      { class: "row" },
      h(FileChooser, { label: "Choose files", mode: "files", onChoose: addFiles }),
      h(FileChooser, { label: "Choose a folder", mode: "directory", onChoose: addFiles }),
      children ??
        h(
          Button,
          { class: "link", onClick: () => addDirectory(pickDirectory) },
          "Use a folder where it is",
        ),
    ),
    h("div", { role: "status" }, h(UploadStatus, status)),
  );
}

/**
 * A link that uploads files whose role is already known.
 * @param {object} props
 * @param {string} props.label
 * @param {(path: string) => unknown} props.onUpload Gets the file, or the directory of several.
 * @param {"file" | "files"} [props.mode]
 */
export function UploadButton({ label, onUpload, mode = "file" }) {
  const [status, setStatus] = useState(/** @type {Status} */ ({}));

  /** @param {UploadEntry[]} entries */
  async function addFiles(entries) {
    try {
      const directory = await uploadFiles(entries, (progress) => setStatus({ progress }));
      setStatus({});
      await onUpload(entries.length > 1 ? directory : `${directory}/${entries[0][0]}`);
    } catch (error) {
      setStatus({ error: getErrorDetails(error) });
    }
  }

  return [
    h(FileChooser, { label, mode, buttonClass: "link", onChoose: addFiles }),
    h("span", null, h(UploadStatus, status)),
  ];
}

/** @param {Status} props */
function UploadStatus({ progress, isClassifying, error }) {
  if (error) return h(ErrorBox, { error });
  if (isClassifying) return h("p", { class: "spinner" }, "Looking at the files");
  if (!progress) return null;
  return [
    h("p", { class: "note" }, `Copying ${formatCount(progress.total, "file")} into the project`),
    h("progress", { max: progress.total, value: progress.done, "aria-label": "Files copied" }),
  ];
}

/**
 * A button that opens the browser's file chooser.
 * @param {object} props
 * @param {string} props.label
 * @param {"file" | "files" | "directory"} props.mode
 * @param {(entries: UploadEntry[]) => unknown} props.onChoose
 * @param {string} [props.buttonClass]
 */
function FileChooser({ label, mode, onChoose, buttonClass }) {
  const inputRef = useRef(/** @type {HTMLInputElement | null} */ (null));

  /** @param {import("preact").TargetedEvent<HTMLInputElement>} event */
  function handleChange({ currentTarget: input }) {
    /** @type {UploadEntry[]} */
    const entries = [...(input.files ?? [])].map((file) => [
      file.webkitRelativePath || file.name,
      file,
    ]);
    // Without this, choosing the same files again would fire no change event.
    input.value = "";
    if (entries.length) onChoose(entries);
  }

  const modeAttributes = { multiple: mode === "files", webkitdirectory: mode === "directory" };
  return [
    h(Button, { class: buttonClass, onClick: () => inputRef.current?.click() }, label),
    h("input", {
      ref: inputRef,
      type: "file",
      hidden: true,
      ...modeAttributes,
      onChange: handleChange,
    }),
  ];
}
