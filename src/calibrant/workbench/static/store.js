// The project's state as signals, and its synchronization with the server.
//
// `settings` is the server's last reply with every unsaved edit applied on top, so an edit shows at
// once and a slow reply cannot undo a newer edit. Requests that read or change the state run one at
// a time, so replies arrive in order.

import { batch, computed, signal } from "@preact/signals";
import { callApi, getErrorDetails } from "./api.js";
import { requireValidFields } from "./components/fields.js";
import { showToast } from "./components/toast.js";

/** @type {Session["defaults"]} */
let defaults;
/** @type {Promise<unknown>} */
let requestQueue = Promise.resolve();
/** @type {PromiseWithResolvers<void>} */
let nextSync = Promise.withResolvers();

/** JSON merge patches that the server has not yet confirmed, oldest first. */
const pendingPatches = signal(/** @type {object[]} */ ([]));

export const project = signal({ name: "", directory: "" });

/** The jobs, newest first. */
export const jobs = signal(/** @type {Job[]} */ ([]));

/** The settings that the server last reported. Forms read `settings` instead. */
export const savedSettings = signal(/** @type {Settings} */ ({}));

export const settings = computed(() =>
  pendingPatches.value.reduce(applyPatch, savedSettings.value),
);

/**
 * Load the state for the first time.
 * @param {Session} session
 */
export function initializeStore(session) {
  defaults = session.defaults;
  return refreshState();
}

export function refreshState() {
  return enqueueRequest(async () => applyState(await callApi("get_state")));
}

/** Return a promise that resolves when the server next reports its state. */
export function waitForNextSync() {
  return nextSync.promise;
}

/**
 * Apply an edit at once, and queue its save. If the save fails, revert the edit and show a toast.
 * @param {object} patch A JSON merge patch (RFC 7386): null resets an entry to its default.
 * @param {() => void} [onSaved] Called after a successful save.
 */
export function updateSettings(patch, onSaved) {
  pendingPatches.value = [...pendingPatches.value, patch];
  const removePatch = () => {
    pendingPatches.value = pendingPatches.value.slice(1);
  };
  enqueueRequest(() =>
    callApi("update_settings", { patch }).then(
      (state) => {
        batch(() => {
          applyState(state);
          removePatch();
        });
        onSaved?.();
      },
      (error) => {
        removePatch();
        showToast(["Not saved. ", getErrorDetails(error).message]);
      },
    ),
  );
}

/**
 * Start a job after all queued saves, and return its number once `jobs` lists it.
 *
 * Throw instead if a field on the page has invalid text.
 * @param {object} action
 */
export async function startJob(action) {
  requireValidFields();
  const jobNumber = await enqueueRequest(() => callApi("start_job", { action }));
  await refreshState();
  return jobNumber;
}

/** @type {(name: string) => Source} */
export function getSource(name) {
  return settings.value.sources[name] ?? defaults.source;
}

/** @type {(name: string, patch: object | null) => void} */
export function updateSource(name, patch) {
  updateSettings({ sources: { [name]: patch } });
}

/**
 * Run `request` after all earlier ones have settled.
 * @template T
 * @param {() => Promise<T>} request
 */
function enqueueRequest(request) {
  const result = requestQueue.then(request);
  requestQueue = Promise.allSettled([result]);
  // `allSettled` marks `result` as handled. A derived promise still reports an unhandled rejection.
  return result.then((value) => value);
}

/** @param {ProjectState} state */
function applyState(state) {
  batch(() => {
    setIfChanged(project, { name: state.name, directory: state.folder });
    setIfChanged(savedSettings, state.settings);
    setIfChanged(jobs, state.jobs);
  });
  nextSync.resolve();
  nextSync = Promise.withResolvers();
}

/**
 * Assign `value` unless it is equal as JSON, so that an idle poll renders nothing.
 * @type {<T>(target: import("@preact/signals").Signal<T>, value: T) => void}
 */
function setIfChanged(target, value) {
  if (JSON.stringify(target.peek()) !== JSON.stringify(value)) target.value = value;
}

/**
 * Return the settings that the server will hold after `patch`: removed fields get their defaults.
 * @type {(previous: Settings, patch: object) => Settings}
 */
function applyPatch(previous, patch) {
  /** @type {Settings} */
  const merged = { ...defaults.settings, ...mergePatch(previous, patch) };
  const sources = Object.entries(merged.sources).map(([name, source]) => [
    name,
    { ...defaults.source, ...source },
  ]);
  return {
    ...merged,
    sources: Object.fromEntries(sources),
    plan: { ...defaults.settings.plan, ...merged.plan },
    routine: { ...defaults.settings.routine, ...merged.routine },
  };
}

/** @type {(target: any, patch: any) => any} */
function mergePatch(target, patch) {
  if (!isRecord(patch)) return patch;
  // A Map, because keys are user text such as sample IDs, and `__proto__` is special in an object.
  const merged = new Map(isRecord(target) ? Object.entries(target) : []);
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else merged.set(key, mergePatch(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

/** @param {unknown} value */
function isRecord(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

// Closing or reloading the tab would discard the queued saves, so the browser asks first.
addEventListener("beforeunload", (event) => {
  if (pendingPatches.value.length) event.preventDefault();
});
