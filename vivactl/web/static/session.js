// Signs a browser that has had the link in again, after a restart. guard.py says why. This storage is for one port.
"use strict";

async function signIn(challenge) {
  if (!localStorage.secretKey || !crypto.subtle) return false; // Plain HTTP has none, except on loopback.
  const bytes = (text) => new TextEncoder().encode(text);
  const key = await crypto.subtle.importKey("raw", bytes(localStorage.secretKey), { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  const signed = new Uint8Array(await crypto.subtle.sign("HMAC", key, bytes(challenge)));
  const proof = [...signed].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  return (await fetch("/", { headers: { "Viva-Proof": proof } })).ok;
}

// It throws unless Viva answered. Nothing that another program on the port says is shown, or makes the page load again.
async function askViva(url, options) {
  let response = await fetch(url, options);
  const challenge = () => response.headers.get("Viva-Challenge");
  if (challenge() && (await signIn(challenge()))) response = await fetch(url, options);
  if (challenge()) dispatchEvent(new Event("signedout"));
  if (response.headers.get("Viva-Seal") !== document.body.dataset.seal) throw new Error("not Viva's answer");
  return response;
}

async function unlock(page) {
  page.hidden = true;
  if (!(await signIn(page.dataset.challenge).catch(() => false))) page.hidden = false;
  else if (location.pathname.startsWith(`${localStorage.root}/`)) location.reload();
  else location.replace(`${localStorage.root}/`);
}

if (document.documentElement.dataset.challenge) {
  unlock(document.documentElement);
} else if (location.hash.startsWith("#key=")) {
  Object.assign(localStorage, { root: document.body.dataset.root, secretKey: location.hash.slice("#key=".length) });
  history.replaceState(null, "", location.pathname);
}
