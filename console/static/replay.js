// Redraws the replay as its settings change, and keeps them in the address so it can be shared.

import { page } from "./requests.js";

const TYPING_MS = 350;

export function offerReplay(form) {
  const result = document.querySelector("#replayed");
  const query = () => new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  let drawn;
  let typing;

  // One request at a time: the server cannot stop a replay that nobody waits for any more.
  async function redraw() {
    if (result.ariaBusy) return;
    result.ariaBusy = "true";
    while (drawn !== `${query()}`) {
      drawn = `${query()}`;
      history.replaceState(null, "", `?${drawn}`);
      try {
        result.replaceChildren(...(await page(`/replay/result?${drawn}`)).body.childNodes);
      } catch ({ message }) {
        const shown = { className: "banner isolated", role: "alert", textContent: message };
        result.replaceChildren(Object.assign(document.createElement("p"), shown));
      }
    }
    result.ariaBusy = null;
  }

  form.addEventListener("input", ({ target }) => {
    if (target.matches("[data-reshapes]")) return void (location.search = query());
    clearTimeout(typing);
    typing = setTimeout(redraw, TYPING_MS);
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  redraw();
}
