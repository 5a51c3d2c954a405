// Runs once for each panel, with Gradio's `element`, `props`, `trigger` and `watch` in scope.
// A link or form that is a query fires `submit`; a link to Analyse fires `edit`; a note fires `input`;
// a button that acts on a run fires `select`.

const root = element.querySelector(".wvl");
const NOTE_DELAY_MS = 400;
const PATIENCE_MS = 3000;
const waiting = new Map(); // notes being typed, and their timers
let reveal = null;
let acted = 0; // when a review step was sent whose answer has not come

function draw() {
  const focused = root.contains(document.activeElement) ? document.activeElement : null;
  const note = focused?.closest(".note");
  root.innerHTML = props.value ?? "";
  if (focused?.name && !note && !focused.closest(".review")) root.querySelector(`[name="${focused.name}"]`)?.focus({ preventScroll: true });
  else if (focused) root.querySelector(".chosen a")?.focus({ preventScroll: true });
  if (reveal) root.querySelector(reveal)?.scrollIntoView({ block: "nearest" });
  reveal = null;
  acted = 0;
  if (!focused?.closest(".controls")) root.querySelector(".review")?.focus({ preventScroll: true });
}

function act(form, button) {
  // A second key, pressed before the next post is up, must not relabel the first.
  if (Date.now() - acted < PATIENCE_MS || (button.dataset.confirm && !confirm(button.dataset.confirm))) return;
  if (form.matches(".review")) acted = Date.now();
  [...waiting.keys()].forEach(saveNote);
  trigger("select", { run: form.dataset.run, fields: Object.fromEntries(new FormData(form, button)) });
}

function press(event) {
  const form = root.querySelector(".review");
  if (!form?.offsetParent || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.target.matches("input, textarea, select, video")) {
    if (key === "Escape") form.focus();
    return;
  }
  const onControl = event.target.closest("a, button");
  if (onControl && (key === "Enter" || (key.startsWith("Arrow") && !form.contains(onControl)))) return;
  const target = key === "c" ? form.querySelector("textarea") : form.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (!target) return;
  event.preventDefault();
  key === "c" ? target.focus() : target.click();
}

function follow(link) {
  [...waiting.keys()].forEach(saveNote);
  trigger(new URLSearchParams(link).get("view") === "analyse" ? "edit" : "submit", { link });
}

function send(form, changed) {
  if (!form.reportValidity()) return;
  const fields = new URLSearchParams(new FormData(form));
  for (const name of changed?.dataset.resets?.split(" ") ?? []) fields.delete(name);
  follow(`?${fields}`);
}

function saveNote(form) {
  clearTimeout(waiting.get(form));
  waiting.delete(form);
  trigger("input", { ...form.dataset, ...Object.fromEntries(new FormData(form)) });
}

async function saveFigure(figure, format) {
  const svg = figure.querySelector("svg");
  let blob = new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
  if (format === "png") {
    const image = new Image();
    image.src = URL.createObjectURL(blob);
    await image.decode();
    const canvas = new OffscreenCanvas(image.width * 3, image.height * 3);
    const pen = canvas.getContext("2d");
    pen.fillStyle = "white";
    pen.fillRect(0, 0, canvas.width, canvas.height);
    pen.drawImage(image, 0, 0, canvas.width, canvas.height);
    blob = await canvas.convertToBlob();
  }
  const download = `${figure.dataset.name}.${format}`;
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download }).click();
}

root.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="?"]:not([target])');
  const save = event.target.closest("[data-save]");
  if (link && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    reveal = link.dataset.reveal;
    follow(link.getAttribute("href"));
  }
  if (save) saveFigure(save.closest("figure"), save.dataset.save);
});

root.addEventListener("input", ({ target: { form } }) => {
  if (!form?.matches(".note")) return;
  clearTimeout(waiting.get(form));
  waiting.set(form, setTimeout(saveNote, NOTE_DELAY_MS, form));
});

root.addEventListener("change", ({ target }) => {
  if (waiting.has(target.form)) saveNote(target.form);
  else if (target.form?.matches(":not(.note, .review, [data-on-submit])")) send(target.form, target);
});

root.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.matches(".review, .action")) act(event.target, event.submitter);
  else if (!event.target.matches(".note")) send(event.target);
});

if (element.closest("#review")) document.addEventListener("keydown", press);
watch("value", draw);
draw();
