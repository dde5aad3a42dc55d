// Behavior that htmx and HTML do not provide: keyboard shortcuts, the reply box, and network errors.
"use strict";

const timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
document.cookie = `wenda_zone=${timeZone}; path=/; max-age=31536000; samesite=lax`;

function setAlert(...nodes) {
  document.querySelector("#alert").replaceChildren(...nodes);
}

function clearAlert() {
  setAlert();
}

function moveRowFocus(offset) {
  const rows = [...document.querySelectorAll("[data-row]")];
  rows[Math.max(0, rows.indexOf(document.activeElement) + offset)]?.focus();
}

// A shortcut follows a link, but only focuses a button, so that an accidental key press never sends mail.
function activateShortcut(event) {
  const target = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!target) return;
  event.preventDefault();
  if (target.matches("a")) target.click();
  else target.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing) return; // An input method is handling the key.
  const field = event.target.closest("input, textarea, select");
  const hasCommandModifier = event.ctrlKey || event.metaKey;
  if (event.key === "Escape") {
    clearAlert();
    field?.blur();
  } else if (event.key === "Enter" && hasCommandModifier && field?.form) {
    const submitButton = field.form.querySelector("[data-default]") ?? field.form.querySelector("button");
    submitButton?.click();
  } else if (field || hasCommandModifier || event.altKey) {
    return;
  } else if (event.key === "j" || event.key === "k") {
    moveRowFocus(event.key === "j" ? 1 : -1);
  } else {
    activateShortcut(event);
  }
});

// Puts the selected entry's answer into the reply box. Text that the agent has written is never replaced.
let lastInsertedAnswer = "";
function insertAnswer(form, { canAppend }) {
  const { text, entry } = form.elements;
  const answer = entry.selectedOptions[0].dataset.answer ?? "";
  if (text.value === lastInsertedAnswer || !text.value.trim()) text.value = lastInsertedAnswer = answer;
  else if (canAppend) text.value += `\n\n${answer}`;
  updateWritingStatus(form);
}

function updateWritingStatus(form) {
  form.elements.is_writing.value = Boolean(form.elements.text.value);
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-dismiss]")) clearAlert();
  if (target.matches("[data-edit]")) {
    target.form.elements.entry.value = target.dataset.edit;
    insertAnswer(target.form, { canAppend: true });
    target.form.elements.text.focus();
  }
});

document.addEventListener("input", ({ target }) => {
  if (target.matches("#reply [name=entry]")) insertAnswer(target.form, { canAppend: false });
  if (target.matches("#reply [name=text]")) updateWritingStatus(target.form);
  // Any change to an upload form invalidates its preview.
  if (!target.closest(".upload-preview")) target.closest(".upload-form")?.querySelector(".upload-preview").replaceChildren();
});

function isUserInitiated(event) {
  return event.detail.requestConfig.triggeringEvent?.isTrusted;
}

document.addEventListener("htmx:beforeRequest", (event) => {
  if (isUserInitiated(event)) clearAlert();
});

document.addEventListener("htmx:afterRequest", (event) => {
  if (event.target.matches(".reset-on-success") && event.detail.xhr.status === 200) event.target.reset();
});

for (const eventType of ["htmx:sendError", "htmx:responseError"]) {
  document.addEventListener(eventType, (event) => {
    if (isUserInitiated(event)) setAlert(document.querySelector("#offline").content.cloneNode(true));
  });
}

// A live view that cannot be refreshed shows a notice in place of its outdated content.
document.addEventListener("htmx:afterRequest", ({ target, detail }) => {
  if (!target.matches("[data-live]") || detail.xhr.status === 200) return;
  const notice = target.querySelector("template[data-stale]");
  target.replaceChildren(notice, notice.content.cloneNode(true));
});
