// Every page works without this script. It adds copying and refreshing, follows links with a token, and guards against double clicks.
"use strict";

/** @param {HTMLButtonElement} button */
async function copy(button) {
  const text = button.previousElementSibling;
  if (!text) return;
  try {
    await navigator.clipboard.writeText(text.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // There is no clipboard without HTTPS, or in a frame that is not allowed it.
    getSelection()?.selectAllChildren(text);
    button.textContent = "Selected: copy it now";
  }
}

for (const button of document.querySelectorAll("button")) {
  if (button.classList.contains("copy")) {
    button.hidden = false;
    button.addEventListener("click", () => copy(button));
  }
}

// A browser ignores autofocus in another site's frame, where a mistake or a result would then be out of view.
const focused = document.querySelector("[autofocus]");
if (focused instanceof HTMLElement) focused.focus();

// The second click of a double click can land on the next page, where another button may be in that place.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target instanceof HTMLButtonElement) event.preventDefault();
});

// A form that is on its way is not sent again, unless the browser has come back to it or has given up.
let postedAt = -Infinity;
addEventListener("pageshow", () => (postedAt = -Infinity));
document.addEventListener("submit", (event) => {
  if (event.timeStamp - postedAt < 10_000) event.preventDefault();
  else postedAt = event.timeStamp;
});

/**
 * Replaces the page's live part, and keeps the keyboard's place in it.
 * @param {HTMLElement} shown
 * @param {HTMLElement} fresh
 */
function replace(shown, fresh) {
  const controls = "a, button";
  const place = [...shown.querySelectorAll(controls)].findIndex((control) => control === document.activeElement);
  shown.replaceWith(fresh);
  const control = fresh.querySelectorAll(controls)[place];
  if (control instanceof HTMLElement) control.focus({ preventScroll: true });
}

/** @param {number} milliseconds */
async function refreshAfter(milliseconds) {
  const shown = document.getElementById("live");
  if (!shown?.hasAttribute("data-changing")) return;
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  if (!document.hidden && getSelection()?.type !== "Range") {
    try {
      const response = await fetch(location.href, { headers: { "x-refresh": "true" } });
      if (response.status === 401) return location.reload();
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("live");
      // A click would be lost if its target were replaced while the button is down.
      if (fresh && !fresh.isEqualNode(shown) && !shown.matches(":active")) replace(shown, fresh);
    } catch {
      // The server may be back by the next time.
    }
  }
  refreshAfter(Math.min(milliseconds * 1.5, 10_000));
}

refreshAfter(300);

// A link to the portal or the console has its token after the #, which a browser never sends.
function useToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  const input = document.getElementById("token");
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  if (input instanceof HTMLInputElement) {
    input.value = token;
    input.form?.setAttribute("hidden", "");
    input.form?.submit();
  }
}

useToken();
addEventListener("hashchange", useToken);
