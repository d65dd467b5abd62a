// @ts-check
// Conveniences: the viewer's time zone, a copy button, Tab in dialogs and live figures. Every page works without them.

const REFRESH_EVERY_MS = 5000;
const OPEN_DIALOG = "dialog[open], :popover-open";
const HELD_OPEN = `${OPEN_DIALOG}, input:focus, select:focus, textarea:focus`;
const COPIED_FOR_MS = 2000;
const DOUBLE_CLICK_MS = 3000;
const YEAR_IN_SECONDS = 31536000;

/**
 * The server writes every time, so it is told the zone in a cookie.
 * @returns {boolean} Whether this page was written before it knew.
 */
function announceZone() {
  const { root, zone: shown } = document.documentElement.dataset;
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const cookie = `remito_zone=${zone}`;
  const isSet = () => document.cookie.split("; ").includes(cookie);
  if (isSet()) return false;
  const secure = location.protocol === "https:" ? "; Secure" : "";
  document.cookie = `${cookie}; Path=${root}; Max-Age=${YEAR_IN_SECONDS}; SameSite=Lax${secure}`;
  return isSet() && zone !== shown;
}

/**
 * Without a clipboard, as over plain HTTP, the button opens the text to be copied by hand.
 * @param {MouseEvent} click
 */
async function copy(click) {
  const button = click.target instanceof Element ? click.target.closest("button[data-copy]") : null;
  if (!(button instanceof HTMLButtonElement)) return;
  const source = document.getElementById(button.dataset.copy ?? "");
  const label = button.querySelector("span");
  if (!source || !label) return;
  if (source.dataset.link) {
    source.append(`\n${new URL(source.dataset.link, location.href)}`);
    delete source.dataset.link;
  }
  if (!navigator.clipboard) return;
  click.preventDefault();
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
  } catch {
    source.closest("dialog")?.showModal();
    return;
  }
  const usual = (button.dataset.label ??= label.textContent ?? "");
  label.textContent = button.dataset.copied ?? usual;
  setTimeout(() => (label.textContent = usual), COPIED_FOR_MS);
}

/**
 * The server refuses a form's second post, but the browser would show that refusal in place of the first answer.
 * @param {SubmitEvent} submit
 */
function submitOnce(submit) {
  const form = submit.target;
  if (!(form instanceof HTMLFormElement) || !form.matches("[data-once], :has([data-once])")) return;
  if (Date.now() - Number(form.dataset.sentAt ?? 0) < DOUBLE_CLICK_MS) submit.preventDefault();
  else form.dataset.sentAt = String(Date.now());
}

/**
 * Past a dialog's last control, Tab would go on to the browser's own bars.
 * @param {KeyboardEvent} press
 */
function keepTabInDialog(press) {
  const dialog = press.key === "Tab" ? document.querySelector("dialog[open], dialog:popover-open") : null;
  const controls = [...(dialog?.querySelectorAll("a, button, input:not([type=hidden]), select, textarea") ?? [])];
  if (press.shiftKey) controls.reverse();
  const [first, focused] = [controls[0], document.activeElement];
  if (first instanceof HTMLElement && (focused === controls.at(-1) || !controls.some((one) => one === focused))) {
    press.preventDefault();
    first.focus();
  }
}

/**
 * Whether replacing a part of the page would interrupt the viewer.
 * @param {Node} part
 * @returns {boolean}
 */
function isInUse(part) {
  const selection = getSelection();
  const selected = selection !== null && !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(part);
  return selected || (part instanceof Element && (part.matches(HELD_OPEN) || part.querySelector(HELD_OPEN) !== null));
}

/**
 * Makes `part` like `fresh`, around whatever the viewer is using.
 * @param {ChildNode} part
 * @param {ChildNode} fresh
 * @returns {boolean} Whether all of it is now current.
 */
function update(part, fresh) {
  if (part.isEqualNode(fresh)) return true;
  if (!isInUse(part)) {
    if (part instanceof Element && fresh instanceof Element) replace(part, fresh);
    else part.replaceWith(fresh);
    return true;
  }
  if (!(part instanceof Element && fresh instanceof Element) || part.tagName !== fresh.tagName) return false;
  if (part.id !== fresh.id || part.childNodes.length !== fresh.childNodes.length) return false;
  // An open form keeps the values that it was shown with, which the server compares when it is sent.
  if (part.matches(HELD_OPEN)) return part.textContent === fresh.textContent;
  const freshChildren = [...fresh.childNodes];
  const updated = [...part.childNodes].map((child, place) => update(child, freshChildren[place] ?? child));
  for (const name of part.getAttributeNames()) if (!fresh.hasAttribute(name)) part.removeAttribute(name);
  for (const { name, value } of fresh.attributes) part.setAttribute(name, value);
  return updated.every(Boolean);
}

/**
 * Brings a live part up to date, or else marks it and any dialog that covers it.
 * @param {HTMLElement} region
 * @param {HTMLElement} fresh
 */
function updateRegion(region, fresh) {
  // What the notice reported has been overtaken.
  if (region.dataset.version !== fresh.dataset.version) document.getElementById("notice")?.remove();
  if (update(region, fresh)) return;
  const words = document.getElementById("stale")?.dataset.inUse ?? "";
  for (const marked of [region, ...region.querySelectorAll(OPEN_DIALOG)]) marked.setAttribute("data-stale", words);
}

/**
 * Puts `fresh` in the place of `region`, and keeps the keyboard where it was.
 * @param {Element} region
 * @param {Element} fresh
 */
function replace(region, fresh) {
  const focused = region.matches(":focus") ? region : region.querySelector(":focus");
  const action = focused && actionOf(focused);
  region.replaceWith(fresh);
  const successor = [fresh, ...fresh.querySelectorAll("*")].find(
    (control) => control.matches("a, button") && actionOf(control) === action && control.getClientRects().length > 0,
  );
  if (successor instanceof HTMLElement || successor instanceof SVGElement) successor.focus({ preventScroll: true });
}

/**
 * What a link or a button does, so that no other inherits the next key press.
 * @param {Element} control
 * @returns {string}
 */
function actionOf(control) {
  const own = control.getAttribute("href") ?? control.getAttribute("popovertarget");
  return own ?? control.closest("form")?.getAttribute("action") ?? "";
}

/** Fetches this page again, and brings its live parts up to date. */
async function refresh() {
  // A search that found one message may find two by now, so a message is followed by its own address.
  const url = document.querySelector("link[rel=canonical]")?.getAttribute("href") ?? location.href;
  const response = await fetch(url, { signal: AbortSignal.timeout(2 * REFRESH_EVERY_MS) });
  // The session has ended, and the page that signs in takes over.
  if (response.redirected) return location.reload();
  if (!response.ok) throw new Error(`the page answered ${response.status}`);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const marked of document.querySelectorAll("[data-stale]")) marked.removeAttribute("data-stale");
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh && region instanceof HTMLElement) updateRegion(region, fresh);
  }
}

let refreshing = false;

/** Figures that have stopped moving must not pass for current ones. */
async function keepFresh() {
  if (refreshing || document.hidden || !document.querySelector("[data-live]")) return;
  refreshing = true;
  const failed = await refresh().then(
    () => false,
    () => true,
  );
  refreshing = false;
  document.getElementById("stale")?.toggleAttribute("hidden", !failed);
}

if (announceZone() && document.querySelector("footer")) location.reload();
document.addEventListener("submit", submitOnce);
document.addEventListener("click", copy);
document.addEventListener("keydown", keepTabInDialog);
setInterval(keepFresh, REFRESH_EVERY_MS);
// A page that comes back, by Back or from another tab, is as old as when it was left.
document.addEventListener("visibilitychange", keepFresh);
