// Requests to the server. Their paths are relative, so they carry the page's token.

/** The server has answered, and said no. */
export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {boolean} isFinal Whether the request itself is at fault, so that sending it again cannot help.
   */
  constructor(message, isFinal) {
    super(message);
    this.isFinal = isFinal;
  }
}

/**
 * @param {string} name
 * @param {Record<string, string | number>} [query]
 * @param {RequestInit} [options]
 */
export async function request(name, query = {}, options = {}) {
  const parameters = new URLSearchParams(Object.entries(query).map(([key, value]) => [key, String(value)]));
  const response = await fetch(`api/${name}?${parameters}`, options);
  // A later run has another token, so for this page the server is gone.
  if (response.status === 403) throw new Error("The token is refused.");
  if (!response.ok) throw new Refusal(await response.text(), response.status < 500);
  return response;
}

/**
 * @param {string} name
 * @param {Record<string, string | number>} [query]
 */
export async function get(name, query) {
  return (await request(name, query)).json();
}

/**
 * @param {string} name
 * @param {Record<string, string | number>} [query]
 * @param {unknown} [body]
 */
export async function post(name, query, body = null) {
  return (await request(name, query, { method: "POST", body: JSON.stringify(body) })).json();
}

/** @param {number} milliseconds */
export function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}
