// Asking the server, and remembering what the catalog calls each item.

import { query } from "./address.js";

const TIMEOUT_MS = 20_000;
const names = new Map();

/** The server is up, and has said that a request is wrong. */
export class Refusal extends Error {}

/** The server wants its token. */
export class Locked extends Refusal {}

export const nameOf = (item) => names.get(item) ?? item;

export async function get(path, values, signal) {
  const limited = AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]);
  const body = await ask(path + query(values), "json", limited);
  for (const [item, name] of Object.entries(body.names ?? {})) names.set(item, name);
  return body;
}

/** Save what a link leads to. Following it would send no token. */
export async function save({ href, download }) {
  const link = Object.assign(document.createElement("a"), { download });
  link.href = URL.createObjectURL(await ask(href, "blob"));
  link.click();
  URL.revokeObjectURL(link.href);
}

async function ask(url, form, signal) {
  const { token } = sessionStorage;
  let response, body;
  try {
    response = await fetch(url, { signal, headers: token && { Authorization: `Bearer ${token}` } });
    body = await response[response.ok ? form : "json"]();
  } catch {
    throw new Error("The server does not answer.");
  }
  if (response.ok) return body;
  const Kind = response.status === 401 ? Locked : response.status < 500 ? Refusal : Error;
  throw new Kind(`The server says: ${body.error?.message ?? response.status}.`);
}
