// The client of the server's API. The token is in localStorage, which all tabs of the origin share.

/** The `code` of an `ApiError` for a request that got no response. */
export const SERVER_UNREACHABLE = "server_unreachable";

// A browser opens six connections to a host. Requests to other endpoints than these leave two free.
const PRIORITY_URLS = ["get_state", "update_settings", "start_job", "cancel_job"].map(
  (endpoint) => `/api/${endpoint}`,
);
const MAX_OTHER_REQUESTS = 4;

let otherRequestCount = 0;
/** The callbacks that resume the requests over the limit, oldest first. @type {(() => void)[]} */
const waitingRequests = [];

/** An error that the server reported, or a request that was not sent or got no response. */
export class ApiError extends Error {
  /** @param {ErrorDetails} details */
  constructor(details) {
    super(typeof details.message === "string" ? details.message : details.message.text);
    this.details = details;
  }
}

/**
 * Return the details of an `ApiError`, and rethrow any other error.
 * @param {unknown} error
 */
export function getErrorDetails(error) {
  if (error instanceof ApiError) return error.details;
  throw error;
}

/**
 * Call `fetch`, after waiting for a connection that saves do not need.
 * @type {(url: string, init: RequestInit) => Promise<Response>}
 */
async function fetchWithLimit(url, init) {
  if (PRIORITY_URLS.includes(url)) return fetch(url, init);
  if (++otherRequestCount > MAX_OTHER_REQUESTS)
    await new Promise((resolve) => waitingRequests.push(() => resolve(undefined)));
  try {
    return await fetch(url, init);
  } finally {
    otherRequestCount--;
    waitingRequests.shift()?.();
  }
}

/** @type {(url: string, init: RequestInit, token?: string | null) => Promise<Response>} */
async function sendRequest(url, init, token = localStorage.getItem("token")) {
  const headers = { "x-calibrant-token": token ?? "" };
  const response = await fetchWithLimit(url, { ...init, headers }).catch(() => {
    throw new ApiError({
      message: "calibrant is not running. Start it again with “calibrant open”: nothing is lost.",
      code: SERVER_UNREACHABLE,
    });
  });
  if (response.ok && !response.headers.has("x-problem")) return response;
  const internalError = {
    message: "calibrant met a fault of its own. Its window has the details.",
  };
  throw new ApiError(await response.json().catch(() => internalError));
}

/** @type {(endpoint: string, args?: object) => Promise<Response>} */
export function postRequest(endpoint, args = {}) {
  return sendRequest(`/api/${endpoint}`, { method: "POST", body: JSON.stringify(args) });
}

/**
 * Call an endpoint that responds with JSON.
 * @template {keyof ApiResponses} Endpoint
 * @param {Endpoint} endpoint
 * @param {object} [args]
 * @returns {Promise<ApiResponses[Endpoint]>}
 */
export async function callApi(endpoint, args) {
  return (await postRequest(endpoint, args)).json();
}

/**
 * Call an endpoint that responds with a row-major float32 matrix.
 * @type {(endpoint: string, args: object) => Promise<Float32Array>}
 */
export async function fetchFloats(endpoint, args) {
  return new Float32Array(await (await postRequest(endpoint, args)).arrayBuffer());
}

/** @type {(path: string, file: File) => Promise<Response>} */
export function uploadFile(path, file) {
  return sendRequest(`/api/upload?${new URLSearchParams({ path })}`, { method: "PUT", body: file });
}

/** Exchange the `key` in the URL fragment, if any, for the token, and remove it from the URL. */
export async function signIn() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!key) return;
  history.replaceState(null, "", "/");
  const response = await sendRequest("/api/create_session", { method: "POST" }, key);
  localStorage.setItem("token", (await response.json()).token);
}
