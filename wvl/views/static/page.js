// The explorer's tabs. The server draws an address as HTML; links and controls only change the address.

import { changed, difference, go, ofTab, viewOf, write } from "./address.js";
import * as edits from "./edits.js";
import * as figures from "./figures.js";
import { pressReviewKey } from "./keys.js";
import { morph, resetField } from "./morph.js";
import { Refusal, Unsettled, act, explain, get, saveAs, upload } from "./server.js";

const TYPING_MS = 250;
const POLL_MS = 700;
const RETRY_MS = 2000;
const TYPED = 'input:is([type="search"], [type="text"], [type="number"])';
const CONTROLS = "[data-controls] [name]";

let root, notice, tabs;
let drawn = ""; // the address of what is on the screen
let drawing = null; // aborts the request for a page
let drawTimer = null;
let typing = null; // the control whose change is not in the address yet
let typingTimer = null;
let lastControl = null; // further changes to it replace its history entry
let acting = false;

export function start(element) {
  root = element.querySelector("#explorer");
  notice = element.querySelector("#notice");
  tabs = [...element.querySelectorAll('[role="tab"]')];
  edits.start(root, draw);
  element.addEventListener("click", click);
  root.addEventListener("input", ({ target }) => target.matches(CONTROLS) && change(target));
  root.addEventListener("submit", submit);
  root.addEventListener("error", ({ target }) => loadWithHeader(target), true);
  document.addEventListener("keydown", (event) => pressReviewKey(event, root));
  window.addEventListener("wvl-address", draw);
  window.addEventListener("popstate", () => {
    typing = lastControl = null;
    document.activeElement?.blur();
    draw();
  });
  // Another window may have changed what this one shows.
  window.addEventListener("focus", () => root.ariaBusy === "true" || draw());
  draw();
}

async function draw() {
  clearTimeout(drawTimer);
  drawing?.abort();
  const { signal } = (drawing = new AbortController());
  const address = location.search;
  if (!showTab(viewOf(address))) return;
  root.ariaBusy = "true";
  try {
    await edits.flush();
    const page = await (await get(`wvl/page${address}`, { signal })).json();
    if (signal.aborted) return;
    write(page.address, true);
    drawn = page.address;
    morph(root, page.html);
    settle();
    if (root.querySelector("[data-running]")) drawTimer = setTimeout(draw, POLL_MS);
  } catch (error) {
    if (signal.aborted) return;
    tell(`${explain(error)} Trying again…`, "offline");
    drawTimer = setTimeout(draw, RETRY_MS);
  }
}

/** Returns whether the tab is one of the explorer's. */
function showTab(view) {
  const tab = tabs.find((tab) => tab.dataset.view === view) ?? tabs[0];
  if (tab.ariaSelected !== "true") {
    root.replaceChildren();
    tell("");
  }
  for (const other of tabs) {
    other.ariaSelected = String(other === tab);
    other.href = ofTab(other.dataset.view);
  }
  document.documentElement.dataset.view = tab.dataset.view;
  return tab.dataset.view !== "analyse";
}

function settle() {
  for (const field of root.querySelectorAll(CONTROLS)) {
    const inUse = field === typing || (field === document.activeElement && field.matches(TYPED));
    if (!inUse) resetField(field);
  }
  edits.restore(root);
  const clicks = { follow: (changes) => follow(changed(drawn, changes)), open: follow };
  figures.draw(root, clicks).catch((error) => tell(explain(error), "error"));
  showTab(viewOf(drawn));
  if (notice.className === "offline") tell("");
  root.dataset.address = drawn;
  root.ariaBusy = "false";
}

function tell(text, kind = "") {
  notice.textContent = text;
  notice.className = kind;
}

function change(field) {
  if (typing !== field) commit();
  typing = field;
  clearTimeout(typingTimer);
  if (field.type === "range") field.closest("label").querySelector("output").value = Number(field.value).toFixed(2);
  if (field.matches('select, [type="checkbox"]')) commit();
  else typingTimer = setTimeout(commit, TYPING_MS);
}

/** Puts the changed control into the address, and takes out what that makes meaningless. */
function commit() {
  const field = typing;
  typing = null;
  if (!field?.checkValidity()) return;
  const resets = (field.dataset.resets ?? "").split(" ").filter(Boolean);
  const changes = Object.fromEntries(resets.map((key) => [key, null]));
  if (field.type === "checkbox") {
    const others = new URLSearchParams(location.search).getAll(field.name).filter((value) => value !== field.value);
    changes[field.name] = field.checked ? [...others, field.value] : others;
  } else changes[field.name] = field.value || null;
  go(changed(location.search, changes), field === lastControl && field.tagName !== "SELECT");
  lastControl = field;
}

/** A link was drawn before the latest ticks and keystrokes, so only what it changes is applied. */
function follow(link) {
  commit();
  lastControl = null;
  tell("");
  go(changed(location.search, difference(drawn, link)));
}

function click(event) {
  const target = event.target.closest("a, [data-save]");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const link = target.getAttribute("href") ?? "";
  if (target.dataset.save) figures.save(target.closest("figure"), target.dataset.save);
  else if (link.startsWith("wvl/download")) download(target);
  else if (target.dataset.view) {
    commit();
    lastControl = null;
    go(ofTab(target.dataset.view));
  } else if (link.startsWith("?")) {
    follow(link);
    if (target.dataset.reveal) root.querySelector(target.dataset.reveal)?.scrollIntoView({ block: "nearest" });
  } else return;
  event.preventDefault();
}

/** The file is made now, after every edit has been sent. */
async function download(link) {
  tell(`Preparing ${link.download}…`);
  try {
    await edits.flush();
    saveAs(await (await get(link.getAttribute("href"))).blob(), link.download);
    tell("");
  } catch (error) {
    tell(explain(error), "error");
  }
}

async function submit(event) {
  event.preventDefault();
  const { target: form, submitter } = event;
  const action = submitter?.dataset.action;
  if (!action) return commit();
  // A second key, pressed before the next post is up, must not label the first again.
  if (acting && form.matches(".review")) return;
  if (submitter.dataset.confirm && !confirm(submitter.dataset.confirm)) return;
  const [address, view] = [drawn, viewOf(drawn)];
  const fields = Object.fromEntries(new FormData(form, submitter));
  acting = submitter.disabled = true;
  tell("");
  try {
    await edits.flush();
    const answer = await (action === "upload" ? send(form, fields) : act(action, address, fields));
    if (answer.address && viewOf(location.search) === view) write(answer.address, false);
    if (answer.message) tell(answer.message);
    await draw();
  } catch (error) {
    tell(error instanceof Refusal ? error.message : `Not saved. ${explain(error)}`, "error");
  }
  acting = submitter.disabled = false;
}

/** A refused upload keeps its file and its options, and says why beside them. */
async function send(form, { file, ...fields }) {
  const [bar, problem] = [form.querySelector(".sent progress"), form.querySelector(".sent .problem")];
  problem.textContent = "";
  try {
    if (file.size > form.dataset.limit) throw new Refusal(form.dataset.tooLarge);
    bar.hidden = false;
    return await upload(file, fields, (share) => (bar.value = share));
  } catch (error) {
    problem.textContent = explain(error);
    if (error instanceof Unsettled) form.querySelector("details").open = true;
    return {};
  } finally {
    bar.hidden = true;
  }
}

/** Where a frame has no cookies, a visitor's own pictures and clips need the header. */
async function loadWithHeader(media) {
  const address = media.getAttribute("src");
  if (!address?.startsWith("wvl/media") || document.cookie.includes(window.wvlVisitor)) return;
  media.src = URL.createObjectURL(await (await get(address)).blob());
}
