// Filters, confirmations, the theme and the keys.

const TYPING_MILLIS = 250;
const TOAST_MILLIS = 6000;
let typingTimer = 0;
let toastTimer = 0;
let lastKey = "";

/** The fields that have something in them. @param {HTMLFormElement} form @returns {string[][]} */
function filledFields(form) {
  return [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]).filter(([, value]) => value);
}

/** @param {HTMLFormElement} form @returns {void} */
function applyFilters(form) {
  clearTimeout(typingTimer);
  const address = new URL(form.action);
  address.search = new URLSearchParams(filledFields(form)).toString();
  history.replaceState(null, "", address);
  refresh();
}

/** A link is older than what has been typed since the last refresh. @param {HTMLAnchorElement} link @returns {void} */
function addFilters(link) {
  const form = main.querySelector("form[data-filters]");
  if (!(form instanceof HTMLFormElement)) return;
  const address = new URL(link.href);
  for (const { name, value } of /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll("[type=search], select")])) {
    if (value.trim()) address.searchParams.set(name, value.trim());
    else address.searchParams.delete(name);
  }
  link.href = address.href;
}

/** @param {HTMLFormElement} form @returns {void} */
function changeUser(form) {
  const address = new URL(location.href);
  address.hash = "";
  for (const [name, value] of filledFields(form)) if (name === "user.name") address.searchParams.set(name, value);
  location.assign(address);
}

/** @param {HTMLFormElement} form @param {string} address @returns {Promise<void>} */
async function post(form, address) {
  const refusal = /** @type {HTMLElement} */ (form.querySelector("[role=alert]"));
  const button = /** @type {HTMLButtonElement} */ (form.querySelector(".primary"));
  button.disabled = true;
  try {
    const body = JSON.stringify(Object.fromEntries(filledFields(form)));
    const response = await fetch(address, { method: "POST", headers: { "Content-Type": "application/json" }, body });
    /** @type {{notes: string[], message: string}} */
    const answer = await response.json();
    refusal.hidden = response.ok;
    refusal.textContent = response.ok ? "" : answer.message;
    if (!response.ok) return;
    form.closest("dialog")?.close();
    // The button that opened it may be about to go.
    main.focus({ preventScroll: true });
    element("toast").textContent = answer.notes.join("; ");
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => element("toast").replaceChildren(), TOAST_MILLIS);
    refresh();
  } catch {
    refusal.hidden = false;
    refusal.textContent = "No answer came, so this may or may not have been done. It is safe to try again.";
  } finally {
    button.disabled = false;
  }
}

/** @returns {void} */
function switchTheme() {
  const root = document.documentElement.dataset;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (root.theme || system) === "dark" ? "light" : "dark";
  // Going back to the system's theme also goes back to following it.
  root.theme = wanted === system ? "" : wanted;
  try {
    localStorage.setItem("steelwool-theme", root.theme);
  } catch {
    // It then lasts for this page.
  }
}

/** @returns {void} */
function switchPause() {
  isPaused = !isPaused;
  element("pause").ariaPressed = String(isPaused);
  showPause();
  refreshIfDue();
}

/** Selected text also holds the page still. @returns {void} */
function showPause() {
  const label = isPaused || hasSelection() ? "Paused" : "Live";
  if (element("pause").textContent !== label) element("pause").textContent = label;
}

/** @param {string} id @returns {void} */
function openDialog(id) {
  const dialog = element(id);
  if (dialog instanceof HTMLDialogElement) dialog.showModal();
}

/** @param {number} step @returns {void} */
function moveByRow(step) {
  const rows = /** @type {HTMLElement[]} */ ([...main.querySelectorAll(".row-link")]);
  rows[Math.max(0, rows.findIndex((row) => row === document.activeElement) + step)]?.focus();
}

/** @returns {void} */
function focusSearch() {
  const field = main.querySelector("[name=q]") ?? document.querySelector("[name=q]");
  if (!(field instanceof HTMLInputElement)) return;
  field.focus();
  field.select();
}

/** @type {Map<string, () => void>} */
const KEYS = new Map([
  ["/", focusSearch],
  ["?", () => openDialog("keys")],
  ["j", () => moveByRow(1)],
  ["k", () => moveByRow(-1)],
  ["p", switchPause],
  ["t", switchTheme],
]);

document.addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.key === "Escape" && target.matches("input:not(dialog *)")) {
    // A browser would empty a search field.
    event.preventDefault();
    target.blur();
  }
  if (event.ctrlKey || event.metaKey || event.altKey || target.closest("input, select, dialog")) return;
  const links = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-key]")]);
  const link = links.find((it) => lastKey === "g" && it.dataset.key === event.key);
  const action = link ? () => link.click() : KEYS.get(event.key);
  lastKey = event.key;
  if (action) event.preventDefault();
  action?.();
});

document.addEventListener("click", ({ target }) => {
  const button = target instanceof Element ? target.closest("button") : null;
  const link = target instanceof Element ? target.closest(".choices a, th a") : null;
  if (link instanceof HTMLAnchorElement) addFilters(link);
  if (button?.dataset.opens) openDialog(button.dataset.opens);
  if (button?.hasAttribute("data-closes")) button.closest("dialog")?.close();
});

document.addEventListener("input", ({ target }) => {
  const form = /** @type {Element} */ (target).closest("form[data-filters]");
  if (!(form instanceof HTMLFormElement)) return;
  clearTimeout(typingTimer);
  typingTimer = setTimeout(() => applyFilters(form), target instanceof HTMLSelectElement ? 0 : TYPING_MILLIS);
});

document.addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.dataset.posts) post(form, form.dataset.posts);
  else if (form.hasAttribute("data-filters")) applyFilters(form);
  else if (form.closest("#user")) changeUser(form);
  else return;
  event.preventDefault();
});

document.addEventListener("selectionchange", showPause);
element("theme").addEventListener("click", switchTheme);
element("pause").addEventListener("click", switchPause);
