// Talking to the server. A refusal becomes an Error that carries the server's own sentence.

export async function ask(url, options = {}) {
  const response = await fetch(url, { signal: AbortSignal.timeout(120_000), ...options });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({ message: response.statusText }));
  throw Object.assign(new Error(refusal.message), { status: response.status });
}

export function post(url, body) {
  const headers = { "Content-Type": "application/json" };
  return ask(url, { method: "POST", headers, body: JSON.stringify(body) });
}

export async function page(url, options) {
  return new DOMParser().parseFromString(await (await ask(url, options)).text(), "text/html");
}
