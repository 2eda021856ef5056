// Talking to the server.

const SLOW_MILLISECONDS = 3000; // after which the page says that the server is not answering
const LOST_MILLISECONDS = 30_000; // after which it gives the call up

/** An integer too large for JavaScript, such as a 64-bit id, is kept digit for digit. */
const exactly = (_, value, { source } = {}) =>
  /^-?\d{16,}$/.test(source) && !Number.isSafeInteger(value) ? source : value;

async function call(path, options) {
  const slow = setTimeout(() => dispatchEvent(new Event("slow")), SLOW_MILLISECONDS);
  const headers = { Authorization: `Bearer ${sessionStorage.token ?? ""}`, "Content-Type": "application/json" };
  const response = await fetch(`v1/${path}`, { headers, signal: AbortSignal.timeout(LOST_MILLISECONDS), ...options })
    .catch(() => Promise.reject(new Error("the server does not answer")))
    .finally(() => clearTimeout(slow));
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  const cause = detail ?? `the server answered with status ${response.status}`;
  throw Object.assign(new Error(cause), { status: response.status, isRefusal: Boolean(detail) });
}

const read = async (response) => JSON.parse(await response.text(), exactly);

export const get = (path) => call(path).then(read);
export const post = (verb, body) => call(verb, { method: "POST", body: JSON.stringify(body) }).then(read);
export const download = (path) => call(path).then((response) => response.blob());

/** Something that may have gone meanwhile: `{ found }`, or `{ gone }` with the server's reason. */
export const look = (path) =>
  get(path).then(
    (found) => ({ found }),
    (error) => (error.status === 422 ? { gone: error.message } : Promise.reject(error)),
  );

/** Have the page load everything afresh. */
export const reload = () => dispatchEvent(new Event("outdated"));
