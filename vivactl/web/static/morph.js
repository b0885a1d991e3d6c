// Makes the page on screen like a newer one, and leaves alone what the owner has typed, opened or focused.
// data-keep: a large part, which stays while that key does. data-pinned: it names commits, so it never changes unseen.
"use strict";

function morph(shown, fresh, afterAction) {
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
  } else if (shown.hasAttribute("data-keep")) {
    morphKept(shown, fresh, afterAction);
  } else if (afterAction || !shown.matches("form[data-pinned], input[name=once]")) {
    copyAttributes(shown, fresh);
    if (!shown.matches("textarea")) morphChildren(shown, fresh, afterAction);
  }
}

function morphKept(shown, fresh, afterAction) {
  const pinned = [shown, fresh].every((each) => each.hasAttribute("data-pinned"));
  if (shown.dataset.keep === fresh.dataset.keep) {
    for (const name of ["data-pinned", "data-commentable"]) shown.toggleAttribute(name, fresh.hasAttribute(name));
    shown.classList.remove("stale");
  } else if (shown.querySelector(".comment") || (pinned && !afterAction)) {
    shown.classList.add("stale");
  } else {
    shown.replaceWith(fresh);
  }
}

function copyAttributes(shown, fresh) {
  const own = (name) => name === "open" || name === "aria-busy";
  for (const name of shown.getAttributeNames()) if (!own(name) && !fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (!own(name) && shown.getAttribute(name) !== value) shown.setAttribute(name, value);
}

// Elements stay where they are if they can, since one that is moved loses its focus and its scrolling.
function morphChildren(shown, fresh, afterAction) {
  const kind = (node) => `${node.nodeName}#${node.getAttribute("id") ?? ""}`; // a form's `.id` is its field of that name
  const spare = new Map([...shown.children].map((node) => [kind(node), []]));
  for (const node of shown.children) spare.get(kind(node)).push(node);
  const pairs = [...fresh.childNodes].map((node) => [node.tagName && spare.get(kind(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  let next = shown.firstChild;
  const dropText = () => {
    while (next && !next.tagName) {
      const text = next;
      next = text.nextSibling;
      text.remove();
    }
  };
  for (const [old, node] of pairs) {
    if (old) dropText();
    const same = old || (!node.tagName && next?.nodeType === node.nodeType ? next : null);
    if (same && same === next) next = next.nextSibling;
    else shown.insertBefore(same ?? node, next);
    if (same) morph(same, node, afterAction);
  }
  dropText();
}
