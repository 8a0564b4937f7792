// A directory picker. Browsers do not reveal paths to a page, so the server lists the directories.

import { h } from "preact";
import { useState } from "preact/hooks";
import { callApi } from "../api.js";
import { renderQuery, useApiQuery } from "../query.js";
import { Button } from "./button.js";
import { DialogActions, showDialog } from "./dialog.js";
import { TextInput } from "./fields.js";

/**
 * Ask for a directory and let the server read it. Return its path, or null if the user cancels.
 * @returns {Promise<string | null>}
 */
export async function pickDirectory() {
  const path = await showDialog("Pick a folder on this computer", (close) =>
    h(DirectoryPicker, { close }),
  );
  return path && callApi("allow_directory", { path });
}

/** @param {{close: (path: string | null) => void}} props */
function DirectoryPicker({ close }) {
  // The server resolves "" to the home directory.
  const [requestedPath, setRequestedPath] = useState("");
  const query = useApiQuery("list_directories", { path: requestedPath });
  const path = query.data && !query.isLoading ? query.data.path : requestedPath;
  return [
    h(
      "p",
      { class: "note" },
      "calibrant reads the files in it, and changes none. You can paste a path.",
    ),
    h(TextInput, { label: "Folder", value: path, spellcheck: false, onChange: setRequestedPath }),
    h(
      "div",
      { class: "scroll-list" },
      renderQuery(query, ({ entries }) =>
        entries.map(([name, entryPath]) =>
          h(
            Button,
            { key: name, onClick: () => setRequestedPath(entryPath) },
            name === ".." ? "↑ Up one level" : name,
          ),
        ),
      ),
    ),
    h(
      DialogActions,
      { close },
      h(Button, { class: "primary", onClick: () => close(path) }, "Use this folder"),
    ),
  ];
}
