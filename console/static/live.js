// Keeps the parts marked data-live up to date, in place, so that focus, selection and open
// details survive. A part marked data-load is fetched once, from its own address.

import { page } from "./requests.js";

const PATIENCE_MS = 10_000;
const pulse = document.querySelector("#pulse");
let asked = 0;

export async function refresh(url = location.href) {
  const turn = ++asked;
  const late = setTimeout(() => showPulse("Not updating"), PATIENCE_MS);
  try {
    const fresh = await page(url);
    if (turn !== asked) return;
    document.title = fresh.title;
    for (const part of document.querySelectorAll("[data-live]")) {
      update(part, fresh.getElementById(part.id));
    }
    showPulse("Live");
    loadParts();
  } catch (error) {
    if (error.status === 401) location.reload();
    showPulse("Not updating", error.message);
  } finally {
    clearTimeout(late);
  }
}

export async function keepFresh() {
  const seconds = Number(document.querySelector("main").dataset.every);
  const rest = document.querySelector("[data-then]")?.dataset.then;
  loadParts();
  if (rest) await refresh(rest);
  document.addEventListener("visibilitychange", () => document.hidden || refresh(rest));
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, 1000 * (seconds || 30)));
    if (!document.hidden) await refresh(rest);
  }
}

function showPulse(text, why = "") {
  pulse.textContent = text;
  pulse.title = why;
  document.body.classList.toggle("stale", text !== "Live");
}

function loadParts() {
  for (const part of document.querySelectorAll("[data-load]:empty")) {
    part.textContent = "Loading…";
    page(part.dataset.load).then(
      (fresh) => part.replaceChildren(...fresh.body.childNodes),
      (error) => (part.textContent = error.message),
    );
  }
}

function update(old, fresh) {
  if (old.isEqualNode(fresh) || old.dataset?.load) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const named = new Map([...old.children].filter((c) => c.id).map((c) => [c.id, c]));
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const unnamed = next && !next.id && next.nodeName === child.nodeName ? next : null;
    const kept = child.id ? named.get(child.id) : unnamed;
    if (kept) update(kept, child);
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
  }
  while (next) {
    const gone = next;
    next = next.nextSibling;
    gone.remove();
  }
}
