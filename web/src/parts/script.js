// Every page works without this script. It adds copying, local times, searching in long choices and refreshing, makes
// room on a phone, follows links with a token, and guards against double clicks.
"use strict";

/** @param {HTMLButtonElement} button */
async function copy(button) {
  const text = button.previousElementSibling;
  if (!text) return;
  const label = (button.dataset.label ??= button.textContent ?? "");
  try {
    await navigator.clipboard.writeText(text.textContent ?? "");
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = label), 5000);
  } catch {
    // There is no clipboard without HTTPS, or in a frame that is not allowed it.
    getSelection()?.selectAllChildren(text);
    button.textContent = "Selected: copy it now";
  }
}

document.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement && target.classList.contains("copy")) copy(target);
});

/**
 * The viewer's zone at a time, such as +01:00.
 * @param {Date} time
 */
function offsetAt(time) {
  const minutes = Math.round(-time.getTimezoneOffset());
  const digits = new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16);
  return minutes ? (minutes > 0 ? "+" : "-") + digits : "UTC";
}

/**
 * Shows the copy buttons, and puts the times into the viewer's zone.
 * @param {ParentNode} part
 */
function enhance(part) {
  for (const button of part.querySelectorAll("button.copy")) button.removeAttribute("hidden");
  for (const element of part.querySelectorAll("time")) {
    const [time, shown] = [new Date(element.dateTime), element.firstElementChild];
    if (!shown || Number.isNaN(time.getTime())) continue;
    const local = new Date(time.getTime() - Math.round(time.getTimezoneOffset()) * 60_000);
    element.title = shown.textContent ?? "";
    shown.textContent = `${local.toISOString().slice(0, -5).replace("T", " ")} ${offsetAt(time)}`;
  }
}

enhance(document);

/**
 * The server reads a time with no zone as UTC, but one that is typed here is meant as the page shows times.
 * @param {HTMLInputElement} input
 */
function addZone(input) {
  const [, day, clock = "00:00"] = /^\s*(\d{4}-\d\d-\d\d)(?:[ T]+(\d\d?:\d\d(?::\d\d)?))?\s*$/.exec(input.value) ?? [];
  const time = new Date(`${day}T${clock.replace(/^\d:/, "0$&")}`);
  if (!Number.isNaN(time.getTime())) input.value = `${day} ${clock} ${offsetAt(time)}`;
}

/**
 * Puts a search before a long list, and calls back with a test of each entry's text.
 * @param {Element} list
 * @param {(matches: (text: string) => boolean) => void} narrow
 */
function addSearch(list, narrow) {
  const search = Object.assign(document.createElement("input"), { type: "search", placeholder: "Search event types" });
  search.ariaLabel = search.placeholder;
  search.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  search.addEventListener("input", () => {
    const words = search.value.toLowerCase().split(/\s+/);
    narrow((text) => words.every((word) => text.toLowerCase().includes(word)));
  });
  list.before(search);
}

/**
 * Gives a list of boxes a search, a count, and a box for each whole group.
 * @param {Element} list
 */
function enhanceChoices(list) {
  const summary = Object.assign(document.createElement("p"), { className: "note", role: "status" });
  const groups = [...list.querySelectorAll("fieldset")].map((element) => {
    const [boxes, legend] = [[...element.querySelectorAll("input")], element.firstElementChild];
    const [label, all] = [document.createElement("label"), Object.assign(document.createElement("input"), { type: "checkbox" })];
    const shown = () => boxes.filter((box) => !box.parentElement?.hidden);
    const name = legend?.textContent ?? "";
    label.append(all, name);
    legend?.replaceChildren(label);
    all.addEventListener("change", () => shown().forEach((box) => (box.checked = all.checked)));
    return { element, name, boxes, all, shown };
  });
  const update = () => {
    for (const { element, all, shown } of groups) {
      element.hidden = shown().length === 0;
      all.checked = shown().every((box) => box.checked);
      all.indeterminate = !all.checked && shown().some((box) => box.checked);
    }
    const boxes = groups.flatMap((group) => group.boxes);
    const found = groups.every((group) => group.element.hidden) ? "No type matches. " : "";
    const chosen = boxes.filter((box) => box.checked).map((box) => box.value);
    const names = chosen.length ? `: ${chosen.slice(0, 12).join(", ")}${chosen.length > 12 ? ", …" : ""}` : "";
    summary.textContent = `${found}${chosen.length} of ${boxes.length} chosen${names}`;
  };
  addSearch(list, (matches) => {
    for (const { name, boxes } of groups) {
      for (const { parentElement: label } of boxes) label?.toggleAttribute("hidden", !matches(`${name} ${label.textContent}`));
    }
    update();
  });
  list.addEventListener("change", update);
  // A browser restores the ticks of a page that it goes back to only just before this.
  addEventListener("pageshow", update);
  list.after(summary);
  update();
}

/**
 * Safari shows an option even if it is hidden, so those that do not match are taken out.
 * @param {HTMLSelectElement} select
 */
function enhanceSelect(select) {
  const groups = [...select.querySelectorAll("optgroup")].map((group) => ({ group, options: [...group.children] }));
  addSearch(select, (matches) => {
    for (const { group, options } of groups) {
      group.replaceChildren(...options.filter((option) => matches(`${group.label} ${option.textContent}`)));
    }
    select.replaceChildren(...groups.map(({ group }) => group).filter((group) => group.childElementCount > 0));
    select.selectedIndex = 0;
  });
}

document.querySelectorAll(".choices.grouped").forEach(enhanceChoices);
[...document.querySelectorAll("select")].filter((select) => select.querySelector("optgroup")).forEach(enhanceSelect);

/**
 * On a phone, a long search would fill the screen before the first result. So its later fields are folded unless they are used.
 * @param {Element} form
 */
function foldSearch(form) {
  const fields = [...form.querySelectorAll(":scope > div:not(.submit)")];
  const unused = fields.slice(2).filter((field) => !field.querySelector("input[value], option[selected]"));
  if (unused.length < 2) return;
  const more = Object.assign(document.createElement("button"), { type: "button", className: "more", textContent: "More" });
  unused.forEach((field) => field.classList.add("unused"));
  more.addEventListener("click", () => {
    unused.forEach((field) => field.classList.remove("unused"));
    unused[0]?.querySelector("input")?.focus();
    more.remove();
  });
  form.querySelector(".submit")?.append(more);
}

document.querySelectorAll("form.search").forEach(foldSearch);

// A row of links that is too long for the screen can be scrolled, and starts with the current one in view.
for (const link of document.querySelectorAll("nav [aria-current]")) {
  link.parentElement?.scrollTo({ left: link.getBoundingClientRect().right - innerWidth + 40 });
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
  for (const input of document.querySelectorAll("input")) if (input.classList.contains("time")) addZone(input);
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
      if (fresh) enhance(fresh);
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
