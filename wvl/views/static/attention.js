// <wvl-attention>: every head small, then one large. All weights are in the page, so nothing here
// calls the model. Users' words are only ever set as text.

(() => {
  const CHANNELS = { text: "typed", image_text: "printed", video_text: "shown", speech: "spoken" };
  const clock = (s) => `${Math.floor(s / 60)}:${String(Math.floor(s % 60)).padStart(2, "0")}`;
  const percent = (share) => `${(100 * share).toFixed(1)}%`;
  const range = (length) => Array.from({ length }, (_, index) => index);
  const mean = (values, read) => values.reduce((sum, value) => sum + read(value), 0) / values.length;

  function make(tag, className, ...children) {
    const node = document.createElement(tag);
    node.className = className;
    node.append(...children);
    return node;
  }

  class Attention extends HTMLElement {
    connectedCallback() {
      Object.assign(this, JSON.parse(this.dataset.attention));
      for (const map of this.maps) {
        map.rows = this.streams[map.asks].tokens.length;
        map.columns = this.streams[map.answers].tokens.length;
        const bytes = atob(map.weights);
        const all = new Float32Array(bytes.length).map((_, at) => (bytes.charCodeAt(at) / 255) ** 2);
        const size = map.rows * map.columns;
        map.heads = map.sharpness.map((_, head) => all.subarray(head * size, (head + 1) * size));
        map.heads.push(new Float32Array(size).map((_, at) => mean(map.heads, (head) => head[at])));
      }
      const box = Object.assign(make("input", ""), { type: "checkbox" });
      box.onchange = () => this.build(box.checked);
      this.overview = make("div", "overview");
      this.title_ = make("h4", "");
      this.status = make("p", "hint status");
      this.status.setAttribute("aria-live", "polite");
      this.sides = make("div", "columns top");
      const toggle = make("label", "toggle", box, " Show special tokens");
      this.replaceChildren(this.overview, make("div", "heading", this.title_, toggle), this.status, this.sides);
      this.build(false);
    }

    /** The indices of a stream's tokens that are on show. */
    visible(modality) {
      const { tokens } = this.streams[modality];
      const plain = range(tokens.length).filter((at) => tokens[at].kind !== "special");
      return this.special || !plain.length ? range(tokens.length) : plain;
    }

    build(special) {
      this.special = special;
      this.overview.replaceChildren(...this.maps.map((map) => this.direction(map)));
      const map = this.map ?? this.maps[0];
      const head = this.head ?? map.heads.length - 1;
      this.map = null;
      this.choose(map, head);
    }

    direction(map) {
      const card = make("div", `direction c-${map.answers}`, make("h4", "", `${map.asks} → ${map.answers}`));
      map.buttons = map.heads.map((weights, head) => {
        const single = head < map.sharpness.length;
        const button = make("button", "head", this.thumbnail(map, weights), make("b", "", single ? `Head ${head + 1}` : "Mean"));
        if (single) {
          const points = (100 * map.off[head]).toFixed(1).replace("-0.0", "0.0");
          button.append(make("span", "hint", `sharp ${map.sharpness[head].toFixed(2)}`), make("span", "hint", `off ${points > 0 ? "+" : ""}${points}`));
          button.title = `Sharpness runs from 0 (even) to 1 (one key). Switched off, P(${this.label}) changes by ${points} points.`;
        }
        button.onclick = () => this.choose(map, head);
        return button;
      });
      card.append(make("div", "heads", ...map.buttons));
      return card;
    }

    /** Queries down and keys across. It is a mask, which CSS fills with the keys' colour. */
    thumbnail(map, weights) {
      const [rows, columns] = [this.visible(map.asks), this.visible(map.answers)];
      const image = new ImageData(columns.length, rows.length);
      const values = rows.flatMap((row) => columns.map((column) => weights[row * map.columns + column]));
      const top = values.reduce((a, b) => Math.max(a, b), 1e-6);
      values.forEach((value, at) => (image.data[4 * at + 3] = 255 * Math.sqrt(value / top)));
      const canvas = Object.assign(make("canvas", ""), { width: image.width, height: image.height });
      canvas.getContext("2d").putImageData(image, 0, 0);
      const fill = make("span", "");
      fill.style.maskImage = `url(${canvas.toDataURL()})`;
      return make("span", "thumbnail", fill);
    }

    choose(map, head) {
      if (map !== this.map) {
        this.marks = { asks: [], answers: [] };
        this.pinned = null;
        this.sides.replaceChildren(this.side("asks", map.asks), this.side("answers", map.answers));
      }
      Object.assign(this, { map, head });
      for (const other of this.maps) {
        other.buttons.forEach((button, at) => button.setAttribute("aria-pressed", other === map && at === head));
      }
      const which = head < map.sharpness.length ? `head ${head + 1}` : "mean of the heads";
      this.title_.textContent = `${map.asks} → ${map.answers}, ${which}`;
      this.light(this.pinned);
    }

    /** A button that stands for some tokens. `lit` is the one token whose weight it shows. */
    mark(side, className, tokens, label, lit = tokens[0]) {
      const node = make("button", `mark ${className}`);
      const mark = { side, tokens, label, lit, node };
      node.setAttribute("aria-label", label);
      node.onmouseenter = node.onfocus = () => this.light(mark);
      node.onmouseleave = node.onblur = () => this.light(this.pinned);
      node.onclick = () => this.light((this.pinned = this.pinned === mark ? null : mark));
      this.marks[side].push(mark);
      return node;
    }

    side(side, modality) {
      const { tokens, pictures } = this.streams[modality];
      const shown = this.visible(modality);
      const word = (at) => {
        const node = this.mark(side, "word", [at], tokens[at].label);
        node.append(tokens[at].label);
        return node;
      };
      const starts = shown.filter((at) => tokens[at].kind === "picture");
      const onTimeline = (at) => modality === "video" && starts.length && tokens[at].seconds !== null;
      const nearest = (at) => {
        const gaps = starts.map((start) => Math.abs(tokens[start].seconds - tokens[at].seconds));
        return gaps.indexOf(Math.min(...gaps));
      };
      const lines = (chosen) =>
        Object.entries(CHANNELS).flatMap(([channel, name]) => {
          const words = chosen.filter((at) => tokens[at].kind === "word" && tokens[at].channel === channel);
          return words.length ? [make("p", `line ${channel}`, make("span", "hint", name), ...words.map(word))] : [];
        });

      const frames = pictures.map((source, frame) => {
        const patches = shown.filter((at) => tokens[at].kind === "patch" && tokens[at].frame === frame);
        const cells = make("div", "cells", ...patches.map((at) => this.mark(side, "patch", [at], tokens[at].label)));
        cells.style.setProperty("--side", Math.sqrt(patches.length));
        for (const cell of [...cells.children].slice(1)) cell.tabIndex = -1;
        cells.onkeydown = ({ key, target }) => {
          const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -Math.sqrt(patches.length), ArrowDown: Math.sqrt(patches.length) }[key];
          cells.children[[...cells.children].indexOf(target) + step]?.focus();
          return !step;
        };
        const picture = make("div", "picture", Object.assign(make("img", ""), { src: source, alt: "" }), cells);
        const { label, seconds } = tokens[starts[frame]];
        const whole = this.mark(side, "word whole", [starts[frame], ...patches], label);
        whole.append(seconds === null ? label : clock(seconds));
        if (modality === "video") {
          return make("li", "", picture, whole, ...lines(shown.filter((at) => onTimeline(at) && nearest(at) === frame)));
        }
        for (const at of shown.filter((at) => tokens[at].kind === "word" && tokens[at].box)) {
          const [left, top, right, bottom] = tokens[at].box;
          const outline = this.mark(side, "outline", [at], tokens[at].label);
          outline.style.inset = [top, 1 - right, 1 - bottom, left].map(percent).join(" ");
          outline.tabIndex = -1;
          picture.append(outline);
        }
        return make("div", "", picture, make("p", "line", whole));
      });

      return make(
        "div",
        `side ${side} c-${modality}`,
        make("h4", "", `${side === "asks" ? "Queries" : "Keys"}: ${modality}`),
        make("p", "line", ...shown.filter((at) => tokens[at].kind === "special").map(word)),
        ...(modality === "video" ? [make("ol", "film", ...frames)] : frames),
        ...lines(shown.filter((at) => !onTimeline(at))),
      );
    }

    /** Shade the other side by its weights from, or on, a mark; with no mark, keys by their mean. */
    light(mark) {
      const { map } = this;
      const weights = map.heads[this.head];
      const from = mark?.side ?? "asks";
      const chosen = mark?.tokens ?? this.visible(map.asks);
      const weight =
        from === "asks"
          ? (key) => mean(chosen, (query) => weights[query * map.columns + key])
          : (query) => chosen.length * mean(chosen, (key) => weights[query * map.columns + key]);
      const others = this.marks[from === "asks" ? "answers" : "asks"];
      const values = others.map((other) => weight(other.lit));
      const top = values.reduce((a, b) => Math.max(a, b), 1e-6);
      others.forEach(({ node, label }, at) => {
        node.style.setProperty("--strength", (values[at] / top).toFixed(2));
        node.title = `${label}: ${percent(values[at])}`;
        node.classList.remove("active");
      });
      for (const { node, lit, label } of this.marks[from]) {
        node.style.removeProperty("--strength");
        node.title = label;
        node.classList.toggle("active", lit === mark?.lit);
      }
      const strongest = `Strongest: “${others[values.indexOf(top)]?.label ?? "none"}”, ${percent(top)}.`;
      const seen = this.visible(map.answers);
      const hidden = from === "asks" && !this.special ? 1 - seen.length * mean(seen, weight) : 0;
      this.status.textContent = [
        !mark
          ? "The mean over all queries. Hover or click a word, a patch or a frame's time, on either side."
          : `${from === "asks" ? "Where" : "What looks at"} “${mark.label}”${from === "asks" ? " looks" : ""}.`,
        strongest,
        hidden > 0.005 ? `${percent(hidden)} goes to special tokens, which are hidden.` : "",
      ].join(" ");
    }
  }

  if (!customElements.get("wvl-attention")) customElements.define("wvl-attention", Attention);
})();
