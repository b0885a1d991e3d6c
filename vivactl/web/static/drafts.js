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

  forget(form) {
    for (const key of drafts.of(form.getAttribute("id"))) sessionStorage.removeItem(key);
    for (const field of [...form.elements]) if (field.matches("textarea")) field.value = "";
  },
};

addEventListener("input", ({ target }) => {
  if (target.matches("select[data-remember]")) localStorage[target.name] = target.value;
  else if (target.matches("textarea[name]") && target.value) sessionStorage[drafts.key(target)] = target.value;
  else if (target.matches("textarea[name]")) sessionStorage.removeItem(drafts.key(target));
});

for (const select of document.querySelectorAll("select[data-remember]")) {
  if ([...select.options].some((option) => option.value === localStorage[select.name])) select.value = localStorage[select.name];
}
drafts.restore();
