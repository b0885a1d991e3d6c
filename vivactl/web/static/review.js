// Comments on lines of the diff. Each is a field of the form that sends the work back, and its name says where it is.
"use strict";

const LINES = ".lines p:is(.add, .del, .same)";

function placeOf(line) {
  const side = line.dataset.new ? "new" : "old";
  return JSON.stringify([line.closest(".diff").dataset.file, side, Number(line.dataset[side]), line.textContent.slice(0, 200)]);
}

function commentOn(line, name = placeOf(line)) {
  const open = line.nextElementSibling?.querySelector("textarea");
  if (open?.name === name) return open;
  const comment = document.querySelector("#changes template").content.firstElementChild.cloneNode(true);
  comment.firstElementChild.name = name;
  line.after(comment);
  return comment.firstElementChild;
}

function writeOn(line) {
  const field = commentOn(line);
  field.focus({ preventScroll: true });
  field.scrollIntoView({ block: "nearest" });
}

function countComments() {
  const count = [...document.querySelectorAll(".comment textarea")].filter((field) => field.value.trim()).length;
  for (const badge of document.querySelectorAll("[data-comments]")) badge.textContent = count || "";
}

function dropEmptyComments() {
  for (const field of document.querySelectorAll(".comment textarea")) {
    if (!field.value.trim() && field !== document.activeElement) field.parentElement.remove();
  }
  countComments();
}

// One whose line is gone from a newer diff stands at the top, and still quotes the line as it was.
function restoreComments() {
  const changes = document.querySelector("#changes[data-commentable]");
  const shown = new Set([...document.querySelectorAll(".comment textarea")].map((field) => field.name));
  for (const key of changes ? drafts.of("send-back") : []) {
    const name = key.slice(drafts.prefix("send-back").length);
    if (!name.startsWith("[") || shown.has(name)) continue;
    const [, side, number] = JSON.parse(name);
    const line = [...changes.querySelectorAll(`p[data-${side}="${number}"]`)].find((each) => placeOf(each) === name);
    commentOn(line ?? changes.querySelector(".outdated"), name).value = sessionStorage[key];
  }
  countComments();
}

addEventListener("click", ({ target }) => {
  const line = target.closest(`[data-commentable] ${LINES}`);
  if (line && getSelection().toString() === "") writeOn(line);
  dropEmptyComments();
});
addEventListener("input", countComments);
addEventListener("sent", dropEmptyComments);
addEventListener("refreshed", restoreComments);
restoreComments();
