// What is typed and not yet sent outlives a reload, and the last choice of member and repository is offered again.
"use strict";

const drafts = {
  prefix: (formId) => `${formId === "send-back" ? location.pathname : ""} ${formId} `,
  key: (field) => drafts.prefix(field.getAttribute("form") ?? field.form.getAttribute("id")) + field.name,
  of: (formId) => Object.keys(sessionStorage).filter((key) => key.startsWith(drafts.prefix(formId))),

  restore() {
    for (const field of document.querySelectorAll("form textarea[name]")) {
      const draft = sessionStorage[drafts.key(field)];
      if (draft && field.value !== draft) field.value = draft;
    }
  },

  // A reply whose place goes from the page, as when its run ends, moves aside with its text and its focus.
  keepThrough(change) {
    const focused = document.activeElement.closest("textarea");
    const replies = [...document.querySelectorAll(".reply textarea")].filter((field) => field.value);
    change();
    for (const { form } of replies.filter((field) => !field.isConnected)) {
      if (!document.getElementById(form.getAttribute("id"))) document.getElementById("unsent").append(form);
    }
    drafts.restore();
    if (!focused || focused === document.activeElement) return;
    const field = focused.isConnected ? focused : document.getElementById(focused.form?.getAttribute("id"))?.elements[focused.name];
    if (field) field.focus({ preventScroll: true });
    else dispatchEvent(new Event("fieldgone"));
  },

  // By id: news of what the form did can come before its answer, and take the form from the page or replace it.
  forget(form) {
    const id = form.getAttribute("id");
    for (const key of drafts.of(id)) sessionStorage.removeItem(key);
    for (const field of document.querySelectorAll("textarea[name]")) {
      if (drafts.key(field).startsWith(drafts.prefix(id))) field.value = "";
    }
  },
};

for (const event of ["sent", "click", "keyup"]) {
  addEventListener(event, () => {
    for (const field of document.querySelectorAll("#unsent textarea")) if (!field.value && field !== document.activeElement) field.form.remove();
  });
}

addEventListener("input", ({ target }) => {
  if (target.matches("select[data-remember]")) localStorage[target.name] = target.value;
  else if (target.matches("textarea[name]") && target.value) sessionStorage[drafts.key(target)] = target.value;
  else if (target.matches("textarea[name]")) sessionStorage.removeItem(drafts.key(target));
});

for (const select of document.querySelectorAll("select[data-remember]")) {
  if ([...select.options].some((option) => option.value === localStorage[select.name])) select.value = localStorage[select.name];
}
drafts.restore();
