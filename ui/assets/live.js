// Keeps a page up to date by fetching it again and patching what differs, so focus, scrolling and typing stay.
"use strict";

const REFRESH_MILLIS = 2000;
const PATIENCE_MILLIS = 15000;

const main = element("main");
let isPaused = false;
let updatedAt = new Date();
/** @type {AbortController | undefined} */
let refreshing;

/** @param {string} id @returns {HTMLElement} */
function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @returns {boolean} */
function hasSelection() {
  return getSelection()?.isCollapsed === false;
}

/** Whether a change now would disturb the reader, or go unseen. @returns {boolean} */
function shouldWait() {
  return isPaused || document.hidden || hasSelection();
}

/** @param {Node} node @returns {string} */
function keyOf(node) {
  return node instanceof Element ? `${node.nodeName}#${node.getAttribute("id") ?? ""}` : node.nodeName;
}

/** Makes `old` like `fresh`, which it takes apart. @param {Node} old @param {Node} fresh @returns {void} */
function patch(old, fresh) {
  if (old.isEqualNode(fresh) || (old instanceof HTMLDialogElement && old.open)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  // These are the reader's and the log follower's.
  const isOurs = (/** @type {string} */ name) => name !== "open" && name !== "data-next";
  for (const name of old.getAttributeNames().filter(isOurs)) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (isOurs(name) && old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (!old.hasAttribute("data-next")) patchChildren(old, fresh);
}

/** @param {Element} old @param {Element} fresh @returns {void} */
function patchChildren(old, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const child of [...old.childNodes].reverse()) spare.get(keyOf(child))?.push(child) ?? spare.set(keyOf(child), [child]);
  const wanted = [...fresh.childNodes].map((child) => {
    const twin = spare.get(keyOf(child))?.pop();
    if (twin) patch(twin, child);
    return twin ?? child;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  let next = old.firstChild;
  for (const child of wanted) {
    if (child === next) next = child.nextSibling;
    else old.insertBefore(child, next);
  }
}

/** @param {string} trouble @returns {void} */
function showTrouble(trouble) {
  const banner = element("offline");
  banner.hidden = trouble === "";
  const text = trouble && `${trouble} This page is as it was at ${updatedAt.toLocaleTimeString()}.`;
  if (banner.textContent !== text) banner.textContent = text;
}

/** A later call overtakes an earlier one. @returns {Promise<void>} */
async function refresh() {
  refreshing?.abort();
  const own = (refreshing = new AbortController());
  try {
    const signal = AbortSignal.any([own.signal, AbortSignal.timeout(PATIENCE_MILLIS)]);
    const response = await fetch(location.href, { headers: { "Steelwool-Refresh": "1" }, signal });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.getElementById("main");
    if (!fresh) return showTrouble(`The server answers with status ${response.status}.`);
    // What is on the screen is worth more than an apology.
    if (!response.ok && !main.querySelector("#apology")) {
      return showTrouble(`${fresh.querySelector("#apology span")?.textContent ?? response.statusText}.`);
    }
    const isUpgraded = page.documentElement.dataset.version !== document.documentElement.dataset.version;
    if (isUpgraded && !document.querySelector("dialog[open], input:focus")) return location.reload();
    const focused = document.activeElement;
    patch(main, fresh);
    // An element that has moved has lost the focus.
    if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
    document.title = page.title;
    updatedAt = new Date();
    showTrouble("");
    main.dispatchEvent(new Event("refreshed"));
  } catch {
    if (!own.signal.aborted) showTrouble("The server does not answer.");
  } finally {
    if (refreshing === own) refreshing = undefined;
  }
}

/** @returns {Promise<void>} */
async function refreshIfDue() {
  if (main.hasAttribute("data-live") && !shouldWait() && !refreshing) await refresh();
}

/** @param {number} pause @param {() => Promise<void>} work @returns {Promise<never>} */
async function repeat(pause, work) {
  for (;;) {
    await new Promise((resume) => setTimeout(resume, pause));
    await work();
  }
}

repeat(REFRESH_MILLIS, refreshIfDue);
document.addEventListener("visibilitychange", refreshIfDue);
