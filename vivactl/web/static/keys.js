// The keyboard. An element with data-key is what that key presses or focuses.
"use strict";

const STOPS = "#main > section article h3 a, a.row[href], .lines";
let cursor = null; // the line of the diff that a comment would be on
let following = null; // the id of the card after the one in focus, to go on from once that one is dealt with and has moved
const TYPING_PAUSE = 2000; // ms
let typedAt = -Infinity; // in a field that has gone from the page. The rest of that sentence must not approve or land

function step(by) {
  const here = document.activeElement;
  if (here.matches(".lines")) {
    const lines = [...here.querySelectorAll(LINES)];
    const line = lines[lines.indexOf(cursor) + by];
    if (line) return pointAt(line);
  }
  const stops = [...document.querySelectorAll(STOPS)].filter((each) => !each.closest("details:not([open])"));
  const from = here.closest("article")?.querySelector("h3 a") ?? here;
  const side = by > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const resumed = here === document.body && by > 0 && document.getElementById(following)?.querySelector("h3 a");
  const next = resumed || stops.filter((each) => from.compareDocumentPosition(each) & side).at(by > 0 ? 0 : -1);
  if (!next) return;
  next.focus({ preventScroll: true });
  if (next.matches(".lines")) pointAt([...next.querySelectorAll(LINES)].at(by > 0 ? 0 : -1));
  else (next.closest("article") ?? next).scrollIntoView({ block: "nearest" });
}

function pointAt(line) {
  cursor?.classList.remove("cursor");
  cursor = line;
  line?.classList.add("cursor");
  line?.scrollIntoView({ block: "nearest" });
}

function inField(event) {
  const field = event.target;
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    if (!field.closest(".comment")) return field.form?.requestSubmit();
  } else if (event.key !== "Escape") {
    return;
  }
  field.blur();
  field.closest(".lines")?.focus({ preventScroll: true });
  dropEmptyComments();
}

function press(key) {
  // On the report, a task's own keys are for the task in focus.
  const own = "ab".includes(key) && !document.getElementById("subject");
  const target = (own ? document.activeElement.closest("article") : document)?.querySelector(`[data-key="${key}"]`);
  if (target?.matches("textarea")) target.focus();
  else target?.click();
  return target;
}

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.isComposing) return;
  if (target.matches("textarea, select, input:not([type=checkbox], [type=radio])")) return inField(event);
  if (key === "Enter" && (event.ctrlKey || event.metaKey) && !target.closest("a")) document.forms.land?.querySelector("button").click();
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.timeStamp - typedAt < TYPING_PAUSE) return (typedAt = key === "Escape" ? -Infinity : event.timeStamp);
  const inDiff = target.matches(".lines");
  if (key === "j" || (inDiff && key === "ArrowDown")) step(1);
  else if (key === "k" || (inDiff && key === "ArrowUp")) step(-1);
  else if (key === "?") document.getElementById("keys").showModal();
  else if (key === "Escape") say("");
  else if (inDiff && ["c", "Enter"].includes(key) && cursor?.closest("[data-commentable]")) writeOn(cursor);
  else if (!/^[a-z]$/.test(key) || event.repeat || !press(key)) return;
  event.preventDefault();
});
addEventListener("focusin", ({ target }) => (following = target.closest("article")?.nextElementSibling?.id));
addEventListener("fieldgone", () => (typedAt = performance.now()));
document.getElementById("keys").addEventListener("click", ({ currentTarget }) => currentTarget.close());
