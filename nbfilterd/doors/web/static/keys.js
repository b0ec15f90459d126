// Keys, and answering without leaving the list. Every page also works without this file.
//
// An answer takes effect on the screen at once and joins a queue, so no press waits for the one before it.
"use strict";

const MARKS = { h: "ham", s: "spam", a: "allow", b: "block" };
const REVERSES = { ham: "undo", spam: "undo", redo: "undo", allow: "unlist", block: "unlist", undo: "redo" };
const MOST_AT_ONCE = 200;

const queue = []; // answers to send: { mark, keys, undoes }
const answers = []; // answers that `u` can take back, the last on top
let isSending = false;

const one = (selector) => document.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const rows = () => all(".row:not([hidden])");
const rowOf = (key) => all(".row").find((row) => row.dataset.key === key);
const currentRow = () => document.activeElement.closest(".row") ?? one(".row.current:not([hidden])");
const picked = () => rows().filter((row) => row.querySelector(".pick input").checked);
const backlog = () => one("#list")?.dataset.backlog;

function focusOn(row, options) {
  one(".row.current")?.classList.remove("current");
  row?.classList.add("current");
  row?.focus(options);
}

function step(by) {
  const shown = rows();
  const from = shown.indexOf(currentRow());
  focusOn(shown[from < 0 ? 0 : Math.max(0, Math.min(from + by, shown.length - 1))]);
}

function say(text, isWarning = false) {
  const status = one("#status");
  status.hidden = false;
  status.classList.toggle("warning", isWarning);
  status.querySelector("p").textContent = text;
  status.querySelector("button").hidden = !answers.length;
}

function tidy() {
  for (const group of all(".group")) {
    const left = all(".row:not([hidden])", group).length;
    group.hidden = !left;
    group.querySelector(".together").hidden = left < 2;
    group.querySelector(".size").textContent = left;
  }
  if (!one("#many")) return;
  const count = picked().length;
  one("#all").parentElement.hidden = false;
  one("#all").checked = count > 0 && count === rows().length;
  one("#picked").textContent = count ? `${count} selected:` : "";
  for (const button of all("#many button")) button.hidden = !count;
}

function answer(mark, keys, isByKey = false, undoes = null) {
  if (!keys.length) return;
  const shown = rows();
  const answered = keys.map(rowOf).filter(Boolean);
  const following = shown.slice(shown.indexOf(answered.at(-1)) + 1).concat(shown.toReversed());
  for (const row of answered) {
    row.ariaBusy = "true";
    row.querySelector(".pick input").checked = false;
    if (backlog()) row.hidden = REVERSES[mark] !== "redo" && mark !== "unlist";
  }
  if (answered.length && (isByKey || backlog())) focusOn(following.find((row) => !answered.includes(row)));
  const job = { mark, keys, undoes };
  if (["ham", "spam", "allow", "block"].includes(mark)) answers.push(job);
  else forget(keys);
  queue.push(job);
  tidy();
  send();
}

function forget(keys) {
  for (const key of keys) {
    const job = answers.findLast((each) => each.keys.includes(key));
    if (job) job.taken = [...(job.taken ?? []), key];
    if (job?.taken.length >= job?.keys.length) answers.splice(answers.indexOf(job), 1);
  }
}

function takeBack() {
  const job = answers.at(-1);
  if (!job) return currentRow()?.querySelector("[value=undo]")?.click();
  const keys = job.keys.filter((key) => !job.taken?.includes(key));
  answer(REVERSES[job.mark], keys, false, job);
  focusOn(rowOf(keys[0]));
}

// Neighbours in the queue that say the same of different messages travel together.
function nextBatch() {
  const jobs = [queue.shift()];
  const keys = [...jobs[0].keys];
  const fits = (job) => keys.length + job.keys.length <= MOST_AT_ONCE && !job.keys.some((key) => keys.includes(key));
  while (["ham", "spam"].includes(jobs[0].mark) && queue[0]?.mark === jobs[0].mark && fits(queue[0])) {
    keys.push(...queue[0].keys);
    jobs.push(queue.shift());
  }
  return { mark: jobs[0].mark, keys, jobs };
}

function post({ mark, keys, jobs }) {
  const back = one("[name=back]")?.value ?? backlog();
  const body = new URLSearchParams([["csrf", one("main").dataset.csrf], ["mark", mark], ["back", back]]);
  for (const key of keys) body.append("m", key);
  for (const rule of jobs[0].undoes?.was ?? []) body.append("was", rule);
  return fetch(`mark${location.search}`, { method: "POST", body, headers: { "X-Row": "1" }, keepalive: true });
}

function show(result, batch) {
  const isQueued = (key) => queue.some((job) => job.keys.includes(key));
  for (const [key, html] of Object.entries(result.rows)) {
    const row = rowOf(key);
    if (!row || isQueued(key)) continue;
    const fresh = new DOMParser().parseFromString(html, "text/html").querySelector(".row");
    const [isCurrent, hadFocus] = [row === currentRow(), row.contains(document.activeElement)];
    fresh.hidden = Boolean(backlog()) && !fresh.classList.contains("waiting");
    fresh.classList.toggle("current", isCurrent);
    fresh.querySelector(".pick input").checked = row.querySelector(".pick input").checked;
    row.replaceWith(fresh);
    if (hadFocus) fresh.focus({ preventScroll: true });
  }
  // Allowing or blocking a sender also answers their other mail, and may replace a rule, which an undo puts back.
  if (batch.jobs.length === 1) Object.assign(batch.jobs[0], { keys: Object.keys(result.rows), was: result.was });
  if (one("#waiting")) one("#waiting").textContent = result.waiting;
  if (backlog() && !currentRow()) focusOn(rows()[0]);
  say(result.notice, result.is_warning);
}

function showFailure(text, batch) {
  forget(batch.keys);
  // An undo of what was never saved would take back an older answer or rule.
  queue.splice(0, Infinity, ...queue.filter((job) => !batch.jobs.includes(job.undoes)));
  for (const row of batch.keys.map(rowOf).filter(Boolean)) {
    Object.assign(row, { hidden: false, ariaBusy: null });
    row.querySelector(".unsaved")?.remove();
    const note = Object.assign(document.createElement("p"), { className: "failed unsaved", textContent: text });
    row.querySelector(".facts").append(note);
  }
  say(text, true);
}

async function send() {
  if (isSending) return;
  isSending = true;
  while (queue.length) {
    const batch = nextBatch();
    try {
      const response = await post(batch);
      const result = await response.json();
      if (response.ok) show(result, batch);
      else showFailure(`Not saved. ${result.error}`, batch);
    } catch {
      showFailure("The filter did not answer. Reload the page to see what it has learned.", batch);
    }
    tidy();
    const isStale = !rows().length || batch.keys.some((key) => !rowOf(key));
    if (backlog() && !queue.length && isStale) await refill();
  }
  isSending = false;
}

async function refill() {
  const response = await fetch(backlog()).catch(() => null);
  const fresh = response?.ok && new DOMParser().parseFromString(await response.text(), "text/html");
  if (!fresh || queue.length) return;
  for (const id of ["#list", "#waiting"]) one(id).replaceWith(fresh.querySelector(id));
  focusOn(rows()[0]);
  tidy();
}

const keysOf = (some) => some.map((row) => row.dataset.key);

function markByKey(mark, isWholeGroup) {
  const row = currentRow() ?? (backlog() && rows()[0]);
  if (!one("#list")) return one(`.message [value=${mark}]`)?.click();
  if (picked().length && ["ham", "spam"].includes(mark)) return answer(mark, keysOf(picked()), true);
  if (!row || !row.querySelector(`[value=${mark}]`)) return;
  const group = isWholeGroup && row.closest(".group");
  answer(mark, keysOf(group ? all(".row:not([hidden])", group) : [row]), true);
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.closest("#list")) return;
  event.preventDefault();
  const group = form.matches(".together") && all(".row:not([hidden])", form.closest(".group"));
  const chosen = form.id === "many" ? picked() : group || [form.closest(".row")];
  answer(event.submitter.value, keysOf(chosen));
});

document.addEventListener("change", (event) => {
  if (event.target.id === "all") for (const row of rows()) row.querySelector(".pick input").checked = event.target.checked;
  tidy();
});

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("textarea, input:not([type=radio], [type=checkbox])");
  if (event.ctrlKey || event.metaKey || event.altKey || isTyping) return;
  const [row, letter] = [currentRow(), event.key.toLowerCase()];
  if (letter === "j" || letter === "k") {
    step(letter === "j" ? 1 : -1);
  } else if (Object.hasOwn(MARKS, letter)) {
    if (!event.repeat) markByKey(MARKS[letter], event.shiftKey);
  } else if (letter === "u") {
    if (!event.repeat) one("#list") ? takeBack() : one(".message [value=undo]")?.click();
  } else if (row && letter === "x") {
    row.querySelector(".pick input").click();
  } else if (row && (letter === "w" || (event.key === "Enter" && event.target === row))) {
    row.querySelector(".subject").click();
  } else if (event.key === "/") {
    one("[type=search]")?.focus();
  } else {
    return;
  }
  event.preventDefault();
});

// Answers that are still queued outlive the page.
addEventListener("pagehide", () => {
  while (queue.length) post(nextBatch());
});

one("#status button")?.addEventListener("click", takeBack);
if (backlog()) rows()[0]?.classList.add("current");
tidy();
