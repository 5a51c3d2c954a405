// The Analyse tab's requests. The tab's scripts run once, joined in one scope, with Gradio's
// `element` and `props` in it.

const UNREACHABLE = "The app cannot be reached. Your post is still here: try again once it is back.";
const PARENT_PATIENCE_MS = 1000;

/** A failure whose message is written for the user. */
class Problem extends Error {}

const reasonOf = (error) => (error instanceof Problem ? error.message : UNREACHABLE);

function refusal(status) {
  if (status === 401) return new Problem("You are signed out. Reload the page to sign in.");
  return new Problem(`The app answered with error ${status}.`);
}

const visitorHeaders = () => (window.wvlVisitor ? { "X-Visitor": window.wvlVisitor } : {});

/** In a Space's frame, Hugging Face's page says whose GPU quota to charge, as it tells Gradio's client. */
async function quotaHeaders() {
  if (!window.supports_zerogpu_headers || window.parent === window) return {};
  const channel = new MessageChannel();
  return new Promise((resolve) => {
    channel.port1.onmessage = ({ data }) => resolve(data);
    setTimeout(resolve, PARENT_PATIENCE_MS, {});
    window.parent.postMessage("zerogpu-headers", "https://huggingface.co", [channel.port2]);
  });
}

/** Yields each message of the answer. Aborting `signal` stops the server's work too. */
async function* ask(task, body, signal) {
  const headers = { "Content-Type": "application/json", ...visitorHeaders(), ...(await quotaHeaders()) };
  const response = await fetch(`wvl/analyse/${task}`, { method: "POST", headers, body: JSON.stringify(body), signal });
  if (!response.ok) throw refusal(response.status);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop();
    for (const line of lines) {
      signal.throwIfAborted();
      yield JSON.parse(line);
    }
  }
}

/** Resolves to the file's path on the server. Fetch would not tell how much has been sent. */
function upload(file, report, signal) {
  return new Promise((resolve, reject) => {
    const form = new FormData();
    form.append("files", file);
    const request = new XMLHttpRequest();
    request.open("POST", "gradio_api/upload");
    for (const [name, value] of Object.entries(visitorHeaders())) request.setRequestHeader(name, value);
    request.upload.onprogress = ({ loaded, total }) => report(loaded / total);
    request.onerror = request.onabort = () => reject(new Problem(`${file.name} could not be sent to the app. Try again.`));
    request.onload = () => (request.status === 200 ? resolve(JSON.parse(request.responseText)[0]) : reject(refusal(request.status)));
    signal.addEventListener("abort", () => request.abort());
    request.send(form);
  });
}

// The browser keeps each file that the user chose, to send it again once the server has lost it.
// A draft's file names it by `key`.
const chosenFiles = new Map();
const uploading = new Map(); // a promise for each key

/** Uploads those of a draft's files that are not on the server yet. */
async function send(files, report, signal) {
  for (const file of files) {
    if (file.link || file.upload) continue;
    if (!chosenFiles.has(file.key)) throw new Problem(`${file.name} was not sent before the reload. Choose the file again.`);
    if (!uploading.has(file.key)) {
      const sent = upload(chosenFiles.get(file.key), (done) => report(`Sending ${file.name}`, done), signal);
      uploading.set(file.key, sent.finally(() => uploading.delete(file.key)));
    }
    file.upload = await uploading.get(file.key);
  }
}

/** As `ask`, for a body that names files. If the server has lost one, they are sent once more. */
async function* askAbout(files, task, body, report, signal) {
  files = files.filter(Boolean);
  await send(files, report, signal);
  for await (const message of ask(task, body, signal)) {
    const kept = files.filter((file) => chosenFiles.has(file.key));
    if (message.uploadGone && kept.length) {
      kept.forEach((file) => (file.upload = ""));
      await send(kept, report, signal);
      yield* ask(task, body, signal);
      return;
    }
    yield message;
  }
}
