// The route, which is the URL fragment `#/screen/segment?name=value`.

import { signal } from "@preact/signals";

function parseRoute() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  return { segments: path.split("/"), params: Object.fromEntries(new URLSearchParams(query)) };
}

export const route = signal(parseRoute());

function updateRoute() {
  route.value = parseRoute();
}

addEventListener("hashchange", updateRoute);

/**
 * Go to `path`, such as `results/3`. With `replace`, add no entry to the browser's history.
 * @type {(path: string, options?: {replace?: boolean}) => void}
 */
export function navigate(path, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", `#/${path}`);
  updateRoute();
}

/**
 * Return the current path with `changes` merged into its query. An empty value removes a parameter.
 * @param {Record<string, string | null>} changes
 */
export function formatPathWithParams(changes) {
  const { segments, params } = route.value;
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries({ ...params, ...changes })) {
    if (value) query.set(name, value);
  }
  return segments.join("/") + (query.size ? `?${query}` : "");
}

/**
 * Change query parameters without adding an entry to the browser's history.
 * @param {Record<string, string | null>} changes
 */
export function setRouteParams(changes) {
  navigate(formatPathWithParams(changes), { replace: true });
}
