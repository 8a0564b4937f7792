// The entry point: it renders the application, signs in, and polls the server for its state.

import { signal } from "@preact/signals";
import { h, render } from "preact";
import { setPlotDefaults } from "../../report/page/plots/plot.js";
import { callApi, getErrorDetails, signIn } from "./api.js";
import { AppBar, CurrentScreen } from "./app.js";
import { MessageText } from "./components/message.js";
import { Toast } from "./components/toast.js";
import { navigate } from "./router.js";
import { initializeStore, jobs, refreshState, settings } from "./store.js";

const BUSY_POLL_INTERVAL_MS = 300;
const IDLE_POLL_INTERVAL_MS = 800;

const isInitialized = signal(false);
const connectionError = signal(/** @type {ErrorDetails | null} */ (null));

function App() {
  const error = connectionError.value;
  return [
    h("div", { id: "app-bar" }, isInitialized.value && h(AppBar, null)),
    h(
      "div",
      { id: "offline", role: "alert", hidden: !error },
      error && h(MessageText, { message: error.message }),
    ),
    h(
      "div",
      { id: "screen", role: "main", tabIndex: -1 },
      isInitialized.value && h(CurrentScreen, null),
    ),
    h(Toast, null),
  ];
}

async function initialize() {
  const session = await callApi("create_session");
  setPlotDefaults({ layout: session.layout });
  await initializeStore(session);
  if (!location.hash)
    navigate(settings.value.routine.model ? "predict" : "data", { replace: true });
  isInitialized.value = true;
}

async function pollServer() {
  try {
    await signIn();
    await (isInitialized.value ? refreshState() : initialize());
    connectionError.value = null;
  } catch (error) {
    connectionError.value = getErrorDetails(error);
  }
  const isBusy = jobs.value.some((job) => job.state === "running");
  setTimeout(pollServer, isBusy ? BUSY_POLL_INTERVAL_MS : IDLE_POLL_INTERVAL_MS);
}

// By default, a file dropped outside a drop zone replaces the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
render(h(App, null), /** @type {HTMLElement} */ (document.getElementById("app")));
pollServer();
