// Every action is confirmed in one dialog, which holds its own copy of what is being decided.
// So a list that moves under a finger cannot change what a tap approves.

import { refresh } from "./live.js";
import { post } from "./requests.js";

const dialog = document.querySelector("#ask");
const form = dialog?.querySelector("form");
const part = (selector) => dialog.querySelector(selector);
let order;
let toastTimer;

export function offerActions() {
  document.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-post]");
    if (button) open(button);
  });
  part("#back").addEventListener("click", () => dialog.close());
  form.addEventListener("change", showFields);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    send();
  });
}

function open(button) {
  order = { ...button.dataset, label: button.textContent.replace("…", "") };
  form.reset();
  part("#question").textContent = order.question;
  part("#why").textContent = order.why;
  part(".error").textContent = "";
  const exact = button.closest("article")?.querySelector("[data-shown]");
  part("#shown").replaceChildren(exact?.cloneNode(true) ?? "");
  part("#confirm").textContent = order.label;
  part("#confirm").className = button.matches(".danger") ? "danger" : "primary";
  showFields();
  dialog.showModal();
  // Not a field, which would raise a phone's keyboard over the action.
  part("#back").focus({ preventScroll: true });
}

function askedFields() {
  const needless = form.elements.scope.value === "everything" ? "target" : "";
  return order.asks.split(" ").filter((name) => name && name !== needless);
}

function showFields() {
  for (const label of form.querySelectorAll("[data-field]")) {
    label.hidden = !askedFields().includes(label.dataset.field);
  }
}

function body() {
  const filled = JSON.parse(order.body);
  for (const name of askedFields()) {
    const { value } = form.elements[name];
    if (name === "answer") filled.answer = form.elements.json.checked ? JSON.parse(value) : value;
    else if (value.trim()) filled[name] = value.trim();
  }
  return filled;
}

async function send() {
  part("#confirm").disabled = true;
  try {
    const answer = await (await post(order.post, body())).json();
    dialog.close();
    toast(answer.warning ?? `${order.label}: done`);
    await refresh(document.querySelector("[data-then]")?.dataset.then);
  } catch (error) {
    part(".error").textContent = error.message;
  } finally {
    part("#confirm").disabled = false;
  }
}

function toast(text) {
  const output = document.querySelector("#toast");
  output.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (output.textContent = ""), 2000 + 80 * text.length);
}
