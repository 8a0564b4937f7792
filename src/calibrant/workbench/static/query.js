// Loading server data into a component.

import { h } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { callApi, getErrorDetails, SERVER_UNREACHABLE } from "./api.js";
import { ErrorBox } from "./components/error-box.js";
import { Spinner } from "./components/placeholders.js";
import { waitForNextSync } from "./store.js";

/**
 * @template T
 * @typedef {object} Query
 * @property {T} [data] The last result. It is retained while the next one loads.
 * @property {ErrorDetails} [error] Set instead of `data` if the request for the current inputs failed.
 * @property {string} [key] The inputs of the last result as JSON, for use as a component's key.
 * @property {boolean} isLoading
 */

/**
 * Call `load` whenever `inputs` changes as JSON, and ignore replies for earlier inputs.
 *
 * Queries with one `name` load one at a time, across components and tabs, and one whose inputs were
 * superseded while it waited is never sent. Aborting a request instead would not stop the server's
 * work on it. If the server is unreachable, retry when it next responds.
 * @template T
 * @param {string} name
 * @param {unknown} inputs Everything that `load` depends on, or null to load nothing.
 * @param {() => Promise<T>} load
 * @returns {Query<T>}
 */
export function useQuery(name, inputs, load) {
  const key = inputs === null ? undefined : JSON.stringify(inputs);
  const [result, setResult] = useState(/** @type {Omit<Query<T>, "isLoading">} */ ({}));

  useLayoutEffect(() => {
    if (key === undefined) return setResult({});
    let isCurrent = true;
    async function runQuery() {
      try {
        await navigator.locks.request(`query:${name}`, async () => {
          if (!isCurrent) return;
          const data = await load();
          if (isCurrent) setResult({ data, key });
        });
      } catch (error) {
        const details = getErrorDetails(error);
        if (isCurrent) setResult({ error: details, key });
        if (details.code !== SERVER_UNREACHABLE) return;
        await waitForNextSync();
        if (isCurrent) runQuery();
      }
    }
    runQuery();
    return () => {
      isCurrent = false;
    };
  }, [key]);

  if (key === undefined) return { isLoading: false };
  if (result.key === key) return { ...result, isLoading: false };
  return { data: result.data, key: result.key, isLoading: true };
}

/**
 * Call one endpoint whenever `args` changes. With null `args`, call nothing.
 * @template {keyof ApiResponses} Endpoint
 * @param {Endpoint} endpoint
 * @param {object | null} args
 */
export function useApiQuery(endpoint, args) {
  return useQuery(endpoint, args, () => callApi(endpoint, args ?? {}));
}

/**
 * Render the query's data or its error, or `loadingText` until the first result arrives.
 * @template T
 * @param {Query<T>} query
 * @param {(data: T) => Children} renderData
 * @param {string} [loadingText]
 * @returns {Children}
 */
export function renderQuery({ data, error, isLoading }, renderData, loadingText) {
  if (error) return h(ErrorBox, { error });
  if (data !== undefined) return renderData(data);
  return isLoading && loadingText ? h(Spinner, { text: loadingText }) : null;
}
