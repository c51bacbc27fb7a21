"use strict";
// Keeps the page current, and says so plainly once it is not.

const REFRESH_MS = 5000;
const PATIENCE_MS = 5000;
const banner = document.getElementById("stale");
const icon = document.querySelector("link[rel=icon]");
let shown = { title: document.title, icon: icon.href, at: Date.now() };
let failed = false;
let request, timer;

// Changes only what differs, so that focus, typing and selected text survive a refresh.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const children = [...fresh.childNodes];
  children.forEach((child, index) => {
    const current = old.childNodes[index];
    if (!current) old.append(child);
    else morph(current, child);
  });
  while (old.childNodes.length > children.length) old.lastChild.remove();
}

function showFreshness() {
  // A hidden tab's timers are slowed, so there only a failed request counts.
  const overdue = !document.hidden && Date.now() - shown.at > 2 * (REFRESH_MS + PATIENCE_MS);
  const stale = failed || overdue;
  document.body.classList.toggle("stale", stale);
  document.title = stale ? "No answer · healthkit" : shown.title;
  const image = stale ? shown.icon.replace(/%23\w{6}/, "%23888888") : shown.icon;
  if (icon.href !== image) icon.href = image;
  if (stale && banner.hidden) {
    const since = document.querySelector(".updated time").textContent;
    banner.textContent = `healthkit has not answered since ${since}. What you see is stale.`;
  }
  banner.hidden = !stale;
}

async function refresh() {
  clearTimeout(timer);
  request?.abort();
  const mine = (request = new AbortController());
  const limit = setTimeout(() => mine.abort(), PATIENCE_MS);
  try {
    // Not location.href: fetch refuses a URL with a password in it.
    const url = location.origin + location.pathname + location.search;
    const text = await (await fetch(url, { signal: mine.signal })).text();
    const fresh = new DOMParser().parseFromString(text, "text/html");
    if (!fresh.querySelector("#stale + #page")) throw new Error("a proxy answered instead");
    morph(document.getElementById("page"), fresh.getElementById("page"));
    shown = { title: fresh.title, icon: fresh.querySelector("link[rel=icon]").href, at: Date.now() };
    failed = false;
  } catch {
    if (request === mine) failed = true;
  }
  clearTimeout(limit);
  if (request !== mine) return;
  showFreshness();
  timer = setTimeout(refresh, REFRESH_MS);
}

document.addEventListener("input", ({ target }) => {
  const given = [...new FormData(target.form)].filter(([, value]) => value);
  history.replaceState(null, "", `?${new URLSearchParams(given)}`);
  clearTimeout(timer);
  timer = setTimeout(refresh, 150);
});
document.addEventListener("visibilitychange", () => {
  showFreshness();
  if (!document.hidden) refresh();
});
setInterval(showFreshness, 1000);
timer = setTimeout(refresh, REFRESH_MS);
