// <wvl-file>: a place for one picture or clip. The server reads files by their content, so any file
// is taken. It fires `choice` when the user gives or removes one, and `sent` once it is uploaded.

const newKey = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
const create = (tag, properties) => Object.assign(document.createElement(tag), properties);

class FileSlot extends HTMLElement {
  file = null; // as a draft names it
  #showing = new AbortController();

  connectedCallback() {
    const input = this.querySelector("input");
    input.onchange = () => {
      this.choose(input.files[0]);
      input.value = "";
    };
    this.querySelector(".about button").onclick = () => this.#change(null);
    this.ondragover = (event) => event.preventDefault();
    this.ondrop = (event) => {
      event.preventDefault();
      this.choose(event.dataTransfer.files[0]);
    };
  }

  disconnectedCallback() {
    this.#showing.abort();
  }

  async choose(chosen) {
    if (!chosen) return;
    const limit = this.closest(".analyse").querySelector("[data-max-megabytes]").dataset.maxMegabytes;
    if (chosen.size > limit * 1e6) return this.#note(`${chosen.name} is larger than ${limit} MB.`);
    const key = newKey();
    chosenFiles.set(key, chosen);
    this.#change({ name: chosen.name, key });
    const { signal } = this.#showing;
    const progress = this.querySelector("progress");
    try {
      await send([this.file], (_, done) => Object.assign(progress, { value: done, hidden: false }), signal);
      this.dispatchEvent(new Event("sent", { bubbles: true }));
    } catch (error) {
      if (!signal.aborted) this.#note(reasonOf(error));
    }
    progress.hidden = true;
  }

  /** Shows a draft's file, or none. */
  show(file) {
    this.file = file;
    this.#showing.abort();
    this.#showing = new AbortController();
    this.classList.toggle("filled", Boolean(file));
    this.querySelector(".name").textContent = file?.name ?? "";
    this.#note("");
    this.querySelector(".preview").replaceChildren(...(file ? [this.#player(file, this.#showing.signal)] : []));
  }

  #change(file) {
    this.show(file);
    this.dispatchEvent(new Event("choice", { bubbles: true }));
  }

  #note(text) {
    this.querySelector(".remark").textContent = text;
  }

  #player(file, signal) {
    let src = file.url || `gradio_api/file=${encodeURIComponent(file.upload ?? "")}`;
    if (chosenFiles.has(file.key)) {
      src = URL.createObjectURL(chosenFiles.get(file.key));
      signal.addEventListener("abort", () => URL.revokeObjectURL(src));
    }
    const onerror = () => this.#showDecoded(file, signal);
    if (this.dataset.kind === "image") return create("img", { src, alt: file.name, onerror });
    const video = create("video", { src, controls: true, preload: "metadata", playsInline: true, onerror });
    // Given a codec that it lacks, such as HEVC, a browser may play the sound under a blank picture.
    video.onloadedmetadata = () => video.videoWidth === 0 && onerror();
    return video;
  }

  /** What the server decoded, for a file that this browser cannot show. */
  async #showDecoded(file, signal) {
    const kind = this.dataset.kind;
    const preview = this.querySelector(".preview");
    const playsSound = preview.firstChild?.readyState > 0;
    const sound = playsSound ? [create("audio", { src: preview.firstChild.src, controls: true })] : [];
    if (signal.aborted) return;
    preview.replaceChildren(...sound);
    this.#note("Making a preview…");
    try {
      let decoded = null;
      for await (const message of askAbout([file], "preview", { file, kind }, () => {}, signal)) {
        decoded = message.preview ?? decoded;
      }
      if (decoded) preview.prepend(create("img", { src: decoded, alt: file.name }));
      if (decoded === null) this.#note("This file cannot be shown. Press Analyse for the reason.");
      else this.#note(decoded && kind === "video" ? "This browser cannot play the clip. These are the frames that the model sees." : "");
    } catch (error) {
      if (!signal.aborted) this.#note(reasonOf(error));
    }
  }
}

if (!customElements.get("wvl-file")) customElements.define("wvl-file", FileSlot);
