// Appends to a log as it grows.

const FOLLOW_MILLIS = 1000;
const MOST_LOG_CHARACTERS = 1_000_000;

/** @returns {Promise<void>} */
async function followLog() {
  const log = main.querySelector("pre[data-follows]");
  if (!(log instanceof HTMLElement)) return;
  if (!log.hasAttribute("data-grows") && Number(log.dataset.next) >= Number(log.dataset.length)) return;
  try {
    for (let more = true; more && log.isConnected && !shouldWait(); ) {
      const signal = AbortSignal.timeout(2 * PATIENCE_MILLIS);
      const response = await fetch(`${log.dataset.follows}&offset=${log.dataset.next}`, { signal });
      /** @type {{text: string, next: number, more: boolean}} */
      const part = (await response.json()).data;
      log.dataset.next = String(part.next);
      if (part.text) appendToLog(log, part.text);
      more = part.more;
    }
  } catch {
    // The page's own refresh tells the reader, and the next turn goes on from the same place.
  }
}

/** @param {HTMLElement} log @param {string} text @returns {void} */
function appendToLog(log, text) {
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  log.append(text);
  let excess = (log.textContent ?? "").length - MOST_LOG_CHARACTERS;
  for (let oldest = log.firstChild; oldest && excess > 0; oldest = log.firstChild) {
    excess -= (oldest.textContent ?? "").length;
    oldest.remove();
  }
  if (isAtEnd) log.scrollTop = log.scrollHeight;
}

/** Otherwise a refresh could choose another container or file under the reader. @returns {void} */
function pinLog() {
  const log = main.querySelector("pre.log");
  if (!(log instanceof HTMLElement)) return;
  const address = new URL(location.href);
  for (const name of ["container", "file"]) address.searchParams.set(name, log.dataset[name] ?? "");
  if (address.href !== location.href) history.replaceState(null, "", address);
}

pinLog();
main.addEventListener("refreshed", pinLog);
for (const log of main.querySelectorAll("pre[data-at-end]")) log.scrollTop = log.scrollHeight;
repeat(FOLLOW_MILLIS, followLog);
