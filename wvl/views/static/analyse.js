// The Analyse tab. What it shows follows from the address, which names an example, a listed post, or
// a draft: a post that the user gave, kept in this browser tab's session storage.

const root = element.querySelector(".analyse");
root.innerHTML = props.value;

const CHANNELS_OF = { image: ["image_text"], video: ["video_text", "speech"] };
const WORDS = ["text", "image_text", "video_text", "speech"];
const POST_KEYS = ["example", "run", "source", "post", "draft"];
const MODEL_KEYS = ["model", "beside"];
const PANEL_OF = { analyse: "verdict", compare: "comparison", export: "export" }; // each task
const KEPT_DRAFTS = 30;
const STORED = "wvl-analyse";

const find = (selector) => root.querySelector(selector);
const form = find("#post");
const slots = { image: find("#post-image"), video: find("#post-video") };
const openingPanels = new Map([...root.querySelectorAll("[data-panel]")].map((panel) => [panel, panel.innerHTML]));

const session = readSession(); // `drafts` by key, and the `unsent` form with its address
const running = new Map(); // an AbortController for each task
let address = null; // of what is showing
let given = {}; // the draft in the form
let analysed = null; // the request whose answer is showing
let analysing = null; // a promise of the end of that answer

function readSession() {
  try {
    return JSON.parse(sessionStorage.getItem(STORED)) ?? { drafts: {} };
  } catch {
    return { drafts: {} };
  }
}

function writeSession() {
  session.drafts = Object.fromEntries(Object.entries(session.drafts).slice(-KEPT_DRAFTS));
  try {
    sessionStorage.setItem(STORED, JSON.stringify(session));
  } catch {
    // Storage is full or forbidden. The drafts then last until the page is closed or reloaded.
  }
}

// Panels

function say(panel, text, error = false) {
  const line = create("p", { className: error ? "message error" : "message", textContent: text });
  line.setAttribute("role", error ? "alert" : "status");
  find(`#${panel}`).replaceChildren(line);
}

function showProgress(panel, step, done) {
  const line = create("div", { className: "message working", textContent: `${step}…` });
  line.setAttribute("role", "status");
  line.append(create("progress", done ? { value: done } : {}));
  find(`#${panel}`).replaceChildren(line);
}

function showPanels(panels) {
  for (const [name, html] of Object.entries(panels)) find(`#${name}`).innerHTML = html;
  if (!find("#verdict .working")) find("#provisional").replaceChildren();
}

function showDownloads(files) {
  const types = { json: "application/json", html: "text/html", svg: "image/svg+xml" };
  const links = Object.entries(files).map(([name, content]) => {
    const blob = new Blob([content], { type: types[name.split(".").pop()] });
    return create("a", { href: URL.createObjectURL(blob), download: name, textContent: name });
  });
  find("#export").replaceChildren(...links);
}

/** Ends what was unfinished in a task's panels, with a message where its progress was. */
function interrupt(task, text, error) {
  const inTask = (line) => Boolean(line.closest("#bench")) === (task !== "analyse");
  const unfinished = [...root.querySelectorAll(".working")].filter(inTask);
  const panel = task === "analyse" ? (unfinished[0]?.parentElement.id ?? "captioning") : PANEL_OF[task];
  say(panel, text, error);
  if (task === "analyse") find("#provisional").replaceChildren();
}

// Tasks

/** Runs `work` in place of the task's earlier run. */
async function run(task, step, work) {
  running.get(task)?.abort();
  const controller = new AbortController();
  running.set(task, controller);
  showBusy();
  showProgress(PANEL_OF[task], step);
  try {
    await work(controller.signal);
  } catch (error) {
    if (!controller.signal.aborted) interrupt(task, reasonOf(error), true);
  }
  if (running.get(task) === controller) running.delete(task);
  showBusy();
  writeSession(); // which now knows where the files were uploaded to
}

async function request(task, body, signal) {
  const files = [body.draft.image, body.draft.video, body.picture];
  const report = (step, done) => showProgress(PANEL_OF[task], step, done);
  for await (const message of askAbout(files, task, body, report, signal)) {
    if (message.panels) showPanels(message.panels);
    if (message.files) showDownloads(message.files);
  }
}

function showBusy() {
  find("#cancel").hidden = !running.has("analyse");
  find("#clear").hidden = running.has("analyse");
}

function cancel(text) {
  running.get("analyse").abort();
  interrupt("analyse", text, false);
}

// The form

function fill(draft) {
  given = { ...draft };
  for (const channel of WORDS) form.elements[channel].value = draft[channel] ?? "";
  for (const [kind, slot] of Object.entries(slots)) {
    if (slot.file !== (draft[kind] ?? null)) slot.show(draft[kind] ?? null);
  }
  find("#given").open = WORDS.some((channel) => channel !== "text" && draft[channel]);
}

function edit(changes) {
  given = { ...given, ...changes, link: "" };
  session.unsent = { address, draft: given };
  writeSession();
  find("#outdated").hidden = !analysed || !find("#verdict .label");
}

function fileChanged(kind) {
  // Words given for one file must not stand in for the next.
  for (const channel of CHANNELS_OF[kind]) form.elements[channel].value = "";
  const forgotten = Object.fromEntries(CHANNELS_OF[kind].map((channel) => [channel, null]));
  edit({ [kind]: slots[kind].file, ...forgotten });
  if (running.has("analyse") && analysed?.draft[kind]) cancel(`Cancelled, as the ${kind} was changed.`);
}

function showModels(models) {
  for (const key of MODEL_KEYS) form.elements[key].value = models[key] ?? form.elements[key].options[0].value;
}

const chosenModels = () => Object.fromEntries(MODEL_KEYS.map((key) => [key, form.elements[key].value]));

// The address

function pick(query, keys) {
  const all = new URLSearchParams(query);
  return Object.fromEntries(keys.filter((key) => all.get(key)).map((key) => [key, all.get(key)]));
}

const toAddress = (...parts) => `?${new URLSearchParams(Object.assign({ view: "analyse" }, ...parts))}`;

/** Shows a post with the chosen models, even if it is the one that is showing. */
function go(post) {
  const models = pick(chosenModels(), MODEL_KEYS);
  const next = toAddress(post, models);
  if (next !== address) history.pushState(null, "", toAddress(post, models, pick(location.search, ["__theme"])));
  open(next);
}

function follow() {
  if ((new URLSearchParams(location.search).get("view") ?? "analyse") !== "analyse") return;
  const next = toAddress(pick(location.search, [...POST_KEYS, ...MODEL_KEYS]));
  if (next !== address) open(next);
}

function open(next) {
  address = window.wvlAnalyseAddress = next;
  analysed = null;
  for (const controller of running.values()) controller.abort();
  for (const link of root.querySelectorAll("#export a")) URL.revokeObjectURL(link.href);
  find("#outdated").hidden = true;

  const post = pick(next, POST_KEYS);
  const models = pick(next, MODEL_KEYS);
  showModels(models);
  const unsent = session.unsent?.address === next ? session.unsent.draft : null;
  const namesPost = post.example || post.post || post.draft;
  for (const [panel, html] of openingPanels) panel.innerHTML = namesPost ? "" : html;
  fill(unsent ?? session.drafts[post.draft] ?? {});
  if (!namesPost) return;
  if (post.draft && !session.drafts[post.draft]) {
    return say("verdict", "This address names a post that was given in another window. Posts are not kept on the server.");
  }
  analysing = run("analyse", "Labelling", async (signal) => {
    const { draft, model } = post.draft ? { draft: session.drafts[post.draft] } : await openLink(toAddress(post), signal);
    if (!draft) return;
    if (model) models.model ??= model;
    showModels(models);
    const editedSince = session.unsent?.address === next;
    if (!editedSince) fill(draft);
    find("#outdated").hidden = !editedSince;
    analysed = { draft, ...models };
    await request("analyse", analysed, signal);
  });
}

/** The draft of an example or a listed post, and the model that scored it if that is not the first. */
async function openLink(link, signal) {
  let opened = {};
  for await (const message of ask("open", { link }, signal)) {
    if (message.panels) showPanels(message.panels);
    opened = message.opened ?? opened;
  }
  return opened;
}

function analyse() {
  session.unsent = null;
  if (given.link) return go(pick(given.link, POST_KEYS));
  const unchanged = JSON.stringify(given) === JSON.stringify(analysed?.draft);
  const key = unchanged ? pick(address, ["draft"]).draft : newKey();
  session.drafts[key] = given;
  writeSession();
  go({ draft: key });
}

/** Leaves whatever is in the form for an example, or for nothing. */
function startOver(post) {
  session.unsent = null;
  writeSession();
  go(post);
}

/** It waits for the analysis, which the server then has ready. */
function exportAnalysis() {
  run("export", "Exporting", async (signal) => {
    await analysing;
    await request("export", analysed, signal);
  });
}

// What if

function compare(bench) {
  const boxes = [...bench.querySelectorAll("textarea")].filter((box) => box.value !== box.defaultValue);
  const words = Object.fromEntries(boxes.map((box) => [box.name, box.value]));
  const dropped = [...bench.querySelectorAll("[name=kept]:not(:checked)")].map((box) => box.value);
  const body = { ...analysed, words, dropped, picture: find("#swap-image").file };
  run("compare", "Comparing", (signal) => request("compare", body, signal));
}

/** The printed words were the old picture's, and so were any corrections to them. */
function pictureSwapped(slot) {
  const printed = find("#edit-image_text textarea");
  printed.value = printed.defaultValue = slot.file ? "" : printed.dataset.read;
  printed.placeholder = slot.file ? "Read from the new picture" : "";
  const kept = root.querySelectorAll("[name=kept]:is([value=image], [value=image_text])");
  if (slot.file) kept.forEach((box) => (box.checked = true));
}

// Events

root.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target === form) analyse();
  else compare(event.target);
});

root.addEventListener("click", ({ target }) => {
  if (target.dataset.example) startOver({ example: target.dataset.example });
  else if (target.id === "clear") startOver({});
  else if (target.id === "cancel") cancel("Cancelled.");
  else if (target.id === "export-analysis") exportAnalysis();
});

root.addEventListener("choice", ({ target }) => {
  if (target.id === "swap-image") pictureSwapped(target);
  else fileChanged(target.dataset.kind);
});

root.addEventListener("sent", writeSession);

form.addEventListener("input", ({ target }) => {
  if (WORDS.includes(target.name)) edit({ [target.name]: target.value.trim() ? target.value : null });
});

form.addEventListener("change", ({ target }) => {
  if (MODEL_KEYS.includes(target.name) && analysed) analyse();
});

form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.shiftKey || event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  analyse();
});

form.addEventListener("paste", ({ clipboardData }) => {
  const [file] = clipboardData.files;
  if (file && !clipboardData.types.includes("text/plain")) slots[file.type.startsWith("image/") ? "image" : "video"].choose(file);
});

window.addEventListener("popstate", follow);
window.addEventListener("wvl-address", follow);
follow();
