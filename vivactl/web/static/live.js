// Follows the daemon's events while the page is in sight, and sends forms without leaving it.
"use strict";

const main = document.getElementById("main");
const link = document.getElementById("link");
const said = document.getElementById("said");
const { root } = document.body.dataset;
const [MOST_ENTRIES, MOST_CHARACTERS] = [2000, 100_000]; // of a transcript
const [SHARE, BURST, LONGEST_REST] = [1 / 4, 20_000, 10_000]; // of the time that goes to reading the page again; ms
const WHOLE_SHARE = 1 / 12; // the same for the whole report, where a busy night's page is renewed task by task
const IN_PASSING = 1000; // ms: a page that is left sooner causes no fetch
let source, followed, retry, fading, endRest, lingering, completing;
let restUntil = -Infinity;
let pause = 0;
let wholeTook = 0; // ms
let refreshing = false;
let due = null; // {afterAction}, if the page must be read again

function say(text, failed = false) {
  said.textContent = text;
  said.className = failed ? "text bad" : "text";
  clearTimeout(fading);
  if (text && !failed && !/\n|:\/\//.test(text)) fading = setTimeout(() => said.classList.add("faded"), 5000);
}

function showLink(state) {
  link.className = state;
  link.textContent = link.dataset[state];
}

const transcripts = () => [...main.querySelectorAll(".transcript[data-offset]")];
const runsShown = () => transcripts().map((each) => each.dataset.keep).join();

function connect() {
  source?.close();
  clearTimeout(retry);
  if (document.hidden || !main.dataset.seq) return;
  const logs = transcripts().map(({ dataset }) => `&log=${dataset.keep}:${dataset.offset}`);
  followed = runsShown();
  source = new EventSource(`${root}/events?after=${main.dataset.seq}${logs.join("")}`);
  source.addEventListener("hello", () => {
    showLink("live");
    pause = 0;
  });
  source.addEventListener("change", ({ data }) => Number(data) > Number(main.dataset.seq) && refresh());
  source.addEventListener("log", ({ data }) => append(JSON.parse(data)));
  source.onerror = lost;
}

function lost() {
  source?.close();
  followed = null;
  if (!main.dataset.seq) return;
  showLink("lost");
  clearTimeout(retry);
  pause = Math.min(pause * 1.5 + 200, 5000);
  if (!document.hidden) retry = setTimeout(refresh, pause);
}

function append({ run, offset, entries }) {
  const transcript = document.getElementById(`log-${run}`);
  if (!transcript) return;
  const list = transcript.firstElementChild;
  transcript.dataset.offset = offset;
  for (const [label, word, text] of entries) {
    const entry = list.appendChild(document.createElement("p"));
    Object.assign(entry.dataset, { label, word });
    entry.textContent = text;
  }
  const most = transcript.matches(".glimpse") ? 6 : MOST_ENTRIES;
  let size = list.textContent.length;
  while (list.children.length > 1 && (list.children.length > most || size > MOST_CHARACTERS)) {
    size -= list.firstChild.textContent.length;
    list.firstChild.remove();
  }
}

// One at a time. A burst of events is shown at once, and a steady flow with rests, so that the daemon is left to its work.
async function refresh(afterAction = false) {
  due = { afterAction: afterAction || due?.afterAction };
  if (afterAction) endRest?.();
  if (refreshing) return;
  refreshing = true;
  while (due) {
    const rest = Math.min(restUntil - performance.now(), LONGEST_REST);
    if (rest > 0 && !due.afterAction) await new Promise((done) => setTimeout((endRest = done), rest));
    const [asked, began] = [due, performance.now()];
    due = null;
    await readAgain(asked.afterAction).catch(lost);
    restUntil = Math.min(Math.max(restUntil, began - BURST), began) + (performance.now() - began) / SHARE;
  }
  refreshing = false;
}

function ask(look, method = "GET") {
  const have = [...main.querySelectorAll("[data-keep]")].map((each) => each.dataset.keep).join(" ");
  return askViva(location.href, { method, headers: { "Viva-Have": have, "Viva-Look": look } });
}

// No event tells of a push by somebody else, or of an edit in a worktree. A fetch is slow, so events do not wait for it.
function comeIntoSight() {
  connect();
  clearTimeout(lingering);
  if (document.hidden || !main.hasAttribute("data-unmerged")) return;
  lingering = setTimeout(() => ask("remote", "HEAD").then(() => refresh(), lost), IN_PASSING);
}

function completeLater() {
  if (completing || !main.hasAttribute("data-partial")) return;
  completing = setTimeout(async () => {
    const began = performance.now();
    await ask("news", "HEAD").then(() => void refresh(), lost);
    [wholeTook, completing] = [performance.now() - began, null];
  }, Math.min(Math.max(wholeTook / WHOLE_SHARE, IN_PASSING), LONGEST_REST));
}

async function readAgain(afterAction) {
  const response = await ask(afterAction ? "local" : "news");
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (page.body.dataset.version !== document.body.dataset.version || page.documentElement.lang !== document.documentElement.lang) {
    return location.reload();
  }
  document.title = page.title;
  drafts.keepThrough(() => morph(main, page.getElementById("main"), afterAction));
  dispatchEvent(new Event("refreshed"));
  if (followed !== runsShown()) connect();
  completeLater();
}

async function send(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  const busy = [form, button].filter(Boolean);
  for (const each of busy) each.setAttribute("aria-busy", "true");
  try {
    const url = button?.getAttribute("formaction") ?? form.getAttribute("action");
    const response = await askViva(url, { method: "POST", body, headers: { Accept: "application/json" } });
    const answer = await response.json();
    if (response.ok) {
      drafts.forget(form);
      document.activeElement.closest("textarea")?.blur();
      dispatchEvent(new Event("sent"));
    }
    if (answer.go) return location.assign(answer.go);
    say(answer.said, !response.ok);
    if (answer.code === "DAEMON_NOT_RUNNING") return; // It may have acted, so the form keeps its id.
    form.elements.once.value += "+";
    if (main.dataset.seq) refresh(true);
  } catch {
    if (!link.hidden) say(link.dataset.unsent, true);
  } finally {
    for (const each of busy) each.removeAttribute("aria-busy");
  }
}

addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (submitter?.getAttribute("formmethod") === "get") return;
  event.preventDefault();
  if (!form.hasAttribute("aria-busy") && (!form.dataset.confirm || confirm(form.dataset.confirm))) send(form, submitter);
});
// By the second click of two, the first may be done and another button in its place.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("button, .button") && event.preventDefault());
said.addEventListener("click", () => getSelection().isCollapsed && say(""));
document.addEventListener("visibilitychange", comeIntoSight);
addEventListener("signedout", () => {
  main.replaceChildren(document.getElementById("signed-out").content.cloneNode(true));
  delete main.dataset.seq;
  link.hidden = true;
  document.title = "Viva";
});
addEventListener("online", connect);
addEventListener("pagehide", () => source?.close());
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

if (location.search.startsWith("?said=")) history.replaceState(null, "", location.pathname);
say(said.textContent);
comeIntoSight();
