// Keys, and marking a message without leaving the list. Every page also works without this file.
"use strict";

const MARKS = { h: "ham", s: "spam", u: "undo" };
const currentRow = () => document.activeElement.closest(".row");

function step(by) {
  const rows = [...document.querySelectorAll(".row")];
  const from = rows.indexOf(currentRow());
  rows[from < 0 ? 0 : from + by]?.focus();
}

function countWaiting(by) {
  const shown = document.getElementById("waiting");
  if (shown) shown.textContent = (Number(shown.textContent.replaceAll(",", "")) + by).toLocaleString("en");
}

function showFailure(row, text) {
  row.querySelector(".done")?.remove();
  row.querySelector(".mail").append(Object.assign(document.createElement("p"), { className: "done failed", textContent: text }));
  return row;
}

function replaceRow(row, html) {
  const fresh = new DOMParser().parseFromString(html, "text/html").querySelector(".row");
  const hadFocus = currentRow() === row;
  countWaiting(fresh.classList.contains("waiting") - row.classList.contains("waiting"));
  row.replaceWith(fresh);
  if (hadFocus) fresh.focus();
  return fresh;
}

async function send(row, form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  try {
    const answer = await fetch(form.action, { method: "POST", body, headers: { "X-Row": "1" } });
    return answer.ok ? replaceRow(row, await answer.text()) : showFailure(row, (await answer.json()).error);
  } catch {
    return showFailure(row, "The filter did not answer. Reload the page to see what it has learned.");
  }
}

document.addEventListener("submit", async (event) => {
  const row = event.target.closest(".row");
  if (!row) return;
  event.preventDefault();
  if (row.ariaBusy) return;
  row.ariaBusy = "true";
  const settled = await send(row, event.target, event.submitter);
  row.ariaBusy = null;
  document.getElementById("spoken").textContent = settled.querySelector(".done").textContent;
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("textarea, input:not([type=radio])")) return;
  const row = currentRow();
  if (event.key === "j" || event.key === "k") {
    step(event.key === "j" ? 1 : -1);
  } else if (Object.hasOwn(MARKS, event.key) && !event.repeat) {
    (row ?? document.querySelector(".message"))?.querySelector(`button[value=${MARKS[event.key]}]`)?.click();
  } else if (row && (event.key === "w" || (event.key === "Enter" && event.target === row))) {
    row.querySelector(".subject").click();
  } else if (event.key === "/") {
    document.querySelector("[type=search]")?.focus();
  } else {
    return;
  }
  event.preventDefault();
});
