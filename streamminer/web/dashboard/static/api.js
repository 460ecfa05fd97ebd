// Asking the server, and remembering what the catalog calls each item.

import { query } from "./address.js";

const TIMEOUT_MS = 20_000;
const names = new Map();

/** The server is up, and has said that a request is wrong. */
export class Refusal extends Error {}

export const nameOf = (item) => names.get(item) ?? item;

export async function get(path, values, signal) {
  let response, body;
  try {
    response = await fetch(path + query(values), {
      signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
    });
    body = await response.json();
  } catch {
    throw new Error("The server does not answer.");
  }
  if (!response.ok) {
    const Kind = response.status < 500 ? Refusal : Error;
    throw new Kind(`The server says: ${body.error?.message ?? response.status}.`);
  }
  for (const [item, name] of Object.entries(body.names ?? {})) names.set(item, name);
  return body;
}
