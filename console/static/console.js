import { offerActions } from "./actions.js";
import { keepFresh } from "./live.js";
import { offerReplay } from "./replay.js";
import { ask, post } from "./requests.js";

const find = (selector) => document.querySelector(selector);

function offerSignIn(form) {
  async function signIn(token) {
    try {
      await post("/session", { token });
      if (location.pathname === "/signin") location.replace("/");
      else location.reload();
    } catch (error) {
      find(".error").textContent = error.message;
    }
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    signIn(form.elements.token.value);
  });
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    history.replaceState(null, "", location.pathname);
    signIn(token);
  }
}

async function signOut() {
  await ask("/session", { method: "DELETE" });
  location.reload();
}

// An alert links to its case, which may be on a later page or already decided.
function findLinkedCase() {
  const id = decodeURIComponent(location.hash.match(/^#case\/(.+)/)?.[1] ?? "");
  if (id && !location.search && !document.getElementById(`case/${id}`)) {
    location.replace(`?${new URLSearchParams({ first: id })}${location.hash}`);
  }
}

if (find("#inbox")) findLinkedCase();
if (find("#signin")) offerSignIn(find("#signin"));
if (find("#knobs")) offerReplay(find("#knobs"));
if (find("#pulse")) {
  find("#signout").addEventListener("click", signOut);
  find("[data-submits]")?.addEventListener("change", ({ target }) => target.form.submit());
  offerActions();
  keepFresh();
}
