// Tags, notes and captions. Each keystroke goes to local storage, and stays there until the server has it.
//
// An edit is one field of one post. With its value it sends `seen`, the values that this window has
// shown since its last save, so that the server can tell what was changed here from what another
// window added. Sending an edit twice does no harm.

import { resetField } from "./morph.js";
import { Refusal, act, explain, storage } from "./server.js";

const PREFIX = "wvl-edit:";
const THIS_WINDOW = PREFIX + Math.random();
const DELAY_MS = 400;
const RETRY_MS = 2000;

const waiting = new Map(); // edits by key
const states = new Map(); // what to say about each field, by key
const refused = new Set(); // keys of the fields whose text the server would not take
const shown = new WeakMap(); // each field's value before the keystroke in hand
let timer = null;
let sending = Promise.resolve();
let afterSave = () => {};

const keyOf = (field) => JSON.stringify([field.closest("[data-post]").dataset.id, field.name]);
const fieldsIn = (root) => root.querySelectorAll("[data-edit]");

/** Takes over what earlier pages left unsent. */
export function start(root, onSave) {
  afterSave = onSave;
  for (const name of Object.keys(storage()).filter((name) => name.startsWith(PREFIX))) {
    for (const [key, edit] of JSON.parse(storage()[name])) waiting.set(key, edit);
    delete storage()[name];
  }
  remember();
  root.addEventListener("focusin", ({ target }) => shown.set(target, target.value));
  root.addEventListener("input", ({ target }) => target.matches("[data-edit]") && record(target));
}

function record(field) {
  const key = keyOf(field);
  const { address, post, fingerprint } = field.closest("[data-post]").dataset;
  const seen = waiting.get(key)?.seen ?? [shown.get(field) ?? field.defaultValue];
  waiting.set(key, { address, post, fingerprint, field: field.name, value: field.value, seen });
  shown.set(field, field.value);
  refused.delete(key);
  remember();
  say(key, "Saving…");
  sendAfter(DELAY_MS);
}

function remember() {
  if (waiting.size) storage()[THIS_WINDOW] = JSON.stringify([...waiting]);
  else delete storage()[THIS_WINDOW];
}

function sendAfter(delay) {
  clearTimeout(timer);
  timer = setTimeout(async () => (await flush()) && afterSave(), delay);
}

/** Sends all that waits, in order. Resolves to whether nothing is left. */
export function flush() {
  sending = sending.then(async () => {
    for (const key of [...waiting.keys()]) await send(key);
    return waiting.size === 0;
  });
  return sending;
}

async function send(key) {
  const edit = waiting.get(key);
  const { address, ...fields } = edit;
  if (!edit.seen.includes(edit.value)) edit.seen.push(edit.value);
  remember();
  try {
    await act("edit", address, fields);
    if (waiting.get(key) !== edit) return; // it was typed in meanwhile
    waiting.delete(key);
    say(key, "Saved");
  } catch (error) {
    if (error instanceof Refusal) {
      waiting.delete(key);
      refused.add(key);
      say(key, `Not saved. ${error.message}`);
    } else {
      say(key, `Not saved yet. ${explain(error)} This browser keeps the edit and tries again.`);
      sendAfter(RETRY_MS);
    }
  }
  remember();
}

function say(key, state) {
  states.set(key, state);
  for (const field of fieldsIn(document)) {
    if (keyOf(field) === key) showState(field);
  }
}

function showState(field) {
  const state = states.get(keyOf(field)) ?? "";
  const line = field.closest("label").querySelector(".saved");
  line.textContent = state;
  line.classList.toggle("error", state.startsWith("Not"));
}

/** After a redraw, each field shows what is stored, unless it is being typed in or is not saved yet. */
export function restore(root) {
  for (const field of fieldsIn(root)) {
    const key = keyOf(field);
    showState(field);
    if (field === document.activeElement || refused.has(key)) continue;
    if (waiting.has(key)) field.value = waiting.get(key).value;
    else resetField(field);
  }
}
