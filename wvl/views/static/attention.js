// <wvl-attention>: every head small, and one large. All weights are in the page, so nothing here
// calls the model. Users' words are only ever set as text. `wvl.views.attention` writes the data.

(() => {
  const CHANNELS = { text: "typed", image_text: "printed", video_text: "shown", speech: "spoken" };
  const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
  const percent = (share) => `${(100 * share).toFixed(1)}%`;
  const range = (length) => Array.from({ length }, (_, index) => index);
  const sum = (values, read) => values.reduce((total, value) => total + read(value), 0);
  const mean = (values, read) => sum(values, read) / values.length;
  const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);

  function make(tag, className, ...children) {
    const node = document.createElement(tag);
    node.className = className;
    node.append(...children);
    return node;
  }

  /** Each head's weights, row by row, and then their mean. A weight travels as its square root's byte. */
  function decodeHeads(map) {
    const bytes = atob(map.weights);
    const all = Float32Array.from(bytes, (byte) => (byte.charCodeAt(0) / 255) ** 2);
    const size = map.queries.tokens.length * map.keys.tokens.length;
    const heads = map.heads.map((_, head) => all.subarray(head * size, (head + 1) * size));
    return [...heads, heads[0].map((_, at) => mean(heads, (head) => head[at]))];
  }

  class Attention extends HTMLElement {
    connectedCallback() {
      const { sides, maps, pictures, label, opening } = JSON.parse(this.dataset.attention);
      Object.assign(this, { maps, pictures, label, showsSpecial: false });
      for (const map of maps) {
        map.queries = sides[map.queries];
        map.keys = sides[map.keys];
        map.byHead = decodeHeads(map);
      }
      this.querySelector(".special input").onchange = ({ target }) => {
        this.showsSpecial = target.checked;
        this.draw(this.map, this.head);
      };
      this.draw(maps[opening.map], opening.head ?? maps[opening.map].heads.length);
      this.pin(this.marks[opening.side].find((mark) => mark.token === opening.token));
      requestAnimationFrame(() => this.revealChosen());
    }

    draw(map, head) {
      this.querySelector(".overview").replaceChildren(...this.maps.map((one) => this.direction(one)));
      this.map = null;
      this.choose(map, head);
    }

    /** Scrolls the overview alone, never the page. */
    revealChosen() {
      const overview = this.querySelector(".overview");
      const card = overview.querySelector("[aria-pressed=true]").closest(".direction");
      overview.scrollTo(card.offsetLeft, card.offsetTop);
    }

    /** The indices of a side's tokens that are on show. */
    visible({ tokens }) {
      const plain = range(tokens.length).filter((at) => tokens[at].kind !== "special");
      return this.showsSpecial || !plain.length ? range(tokens.length) : plain;
    }

    direction(map) {
      map.buttons = map.byHead.map((weights, at) => {
        const head = map.heads[at];
        const button = make("button", "head", this.thumbnail(map, weights), make("b", "", head ? `Head ${at + 1}` : "Mean"));
        button.type = "button";
        if (head) {
          button.append(make("span", head.taught ? "taught" : "hint", head.taught || "untaught"));
          button.title = this.describe(head);
        }
        button.onclick = () => this.choose(map, at);
        return button;
      });
      return make("div", `direction c-${map.keys.modality}`, make("h4", "", map.title), make("div", "heads", ...map.buttons));
    }

    describe({ lesson, sharpness, off }) {
      const facts = `${lesson} Sharpness ${sharpness.toFixed(2)}.`;
      if (off === null) return facts;
      const points = Math.abs(100 * off).toFixed(1);
      const change = points === "0.0" ? "does not change" : `${off > 0 ? "rises" : "falls"} by ${points} points`;
      return `${facts} With it switched off, P(${this.label}) ${change}.`;
    }

    /** Queries down and keys across. It is a mask, which CSS fills with the keys' colour. */
    thumbnail(map, weights) {
      const [rows, columns] = [this.visible(map.queries), this.visible(map.keys)];
      const width = map.keys.tokens.length;
      const values = rows.flatMap((row) => columns.map((column) => weights[row * width + column]));
      const full = Math.max(largest(values), map.fullShade);
      const image = new ImageData(columns.length, rows.length);
      values.forEach((value, at) => (image.data[4 * at + 3] = 255 * Math.sqrt(value / full)));
      const canvas = Object.assign(make("canvas", ""), { width: image.width, height: image.height });
      canvas.getContext("2d").putImageData(image, 0, 0);
      const fill = make("span", "");
      fill.style.maskImage = `url(${canvas.toDataURL()})`;
      return make("span", "thumbnail", fill);
    }

    choose(map, head) {
      if (map !== this.map) {
        this.marks = { queries: [], keys: [] };
        this.pinned = null;
        this.querySelector(".sides").replaceChildren(this.side("queries", map.queries), this.side("keys", map.keys));
      }
      Object.assign(this, { map, head });
      for (const other of this.maps) {
        other.buttons.forEach((button, at) => button.setAttribute("aria-pressed", other === map && at === head));
      }
      const single = map.heads[head];
      this.querySelector(".heading h4").textContent = `${map.title}, ${single ? `head ${head + 1}` : "mean of the heads"}`;
      this.querySelector(".lesson").textContent = single ? this.describe(single) : "The mean of this direction's heads.";
      this.light(this.pinned);
    }

    pin(mark) {
      this.pinned = mark === this.pinned ? null : mark;
      this.light(this.pinned);
    }

    /** A button that shows one token's weight. Choosing it chooses all of `tokens`. */
    mark(side, className, token, label, tokens = [token]) {
      const node = make("button", `mark ${className}`);
      const mark = { side, token, tokens, label, node, outline: null };
      node.type = "button";
      node.setAttribute("aria-label", label);
      node.onpointerenter = ({ pointerType }) => pointerType === "mouse" && this.light(mark);
      node.onfocus = () => this.light(mark);
      node.onpointerleave = node.onblur = () => this.light(this.pinned);
      node.onclick = () => this.pin(mark);
      this.marks[side].push(mark);
      return node;
    }

    side(side, { title, modality, tokens }) {
      const shown = this.visible({ tokens });
      const ofKind = (kind) => shown.filter((at) => tokens[at].kind === kind);
      const word = (at) => {
        const node = this.mark(side, "word", at, tokens[at].label);
        node.append(tokens[at].label);
        return node;
      };
      const lines = (words) =>
        Object.entries(CHANNELS).flatMap(([channel, name]) => {
          const inLine = words.filter((at) => tokens[at].channel === channel);
          return inLine.length ? [make("p", `line ${channel}`, make("span", "hint", name), ...inLine.map(word))] : [];
        });

      // In a clip, each word stands under the frame nearest to its time.
      const wholes = ofKind("picture");
      const isClip = modality === "video" && wholes.length > 0;
      const frameOf = (at) => {
        if (!isClip || tokens[at].seconds === null) return null;
        const gaps = wholes.map((whole) => Math.abs(tokens[whole].seconds - tokens[at].seconds));
        return gaps.indexOf(Math.min(...gaps));
      };
      const wordsAt = (frame) => lines(ofKind("word").filter((at) => frameOf(at) === frame));

      const frames = wholes.map((whole) => {
        const { frame, label, seconds } = tokens[whole];
        const patches = ofKind("patch").filter((at) => tokens[at].frame === frame);
        const button = this.mark(side, "word whole", whole, label, [whole, ...patches]);
        button.append(seconds === null ? label : clock(seconds));
        const picture = this.picture(side, tokens, this.pictures[modality][frame], patches);
        return make(isClip ? "li" : "div", "", picture, make("p", "line", button), ...wordsAt(frame));
      });
      const node = make(
        "div",
        `side ${side} c-${modality}`,
        make("h4", "", `${side === "queries" ? "Queries" : "Keys"}: ${title}`),
        make("p", "line", ...ofKind("special").map(word)),
        ...(isClip ? [make("ol", "film", ...frames)] : frames),
        ...wordsAt(null),
      );
      if (!isClip && frames.length) this.outlineWords(side, tokens, node.querySelector(".picture"));
      return node;
    }

    picture(side, tokens, source, patches) {
      const across = Math.sqrt(patches.length);
      const buttons = patches.map((at) => this.mark(side, "patch", at, tokens[at].label));
      const cells = make("div", "cells", ...buttons);
      cells.style.setProperty("--side", across);
      for (const button of buttons.slice(1)) button.tabIndex = -1;
      cells.onkeydown = (event) => {
        const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
        if (!step) return;
        event.preventDefault();
        buttons[buttons.indexOf(event.target) + step]?.focus();
      };
      return make("div", "picture", Object.assign(make("img", ""), { src: source, alt: "" }), cells);
    }

    /** A printed word's place in the picture. It lights with the word, and lets clicks through. */
    outlineWords(side, tokens, picture) {
      for (const mark of this.marks[side]) {
        const { kind, box, label } = tokens[mark.token];
        if (kind !== "word" || !box) continue;
        const [left, top, right, bottom] = box;
        mark.outline = make("span", "outline");
        mark.outline.dataset.word = label;
        mark.outline.style.inset = [top, 1 - right, 1 - bottom, left].map(percent).join(" ");
        picture.append(mark.outline);
      }
    }

    /** The keys show what the chosen query gives them, else the mean query. For a chosen key, the queries show what they give it. */
    light(mark) {
      const { map } = this;
      const weight = (query, key) => map.byHead[this.head][query * map.keys.tokens.length + key];
      const queries = mark?.side === "queries" ? mark.tokens : this.visible(map.queries);
      const received = (key) => mean(queries, (query) => weight(query, key));
      const given = (query) => sum(mark.tokens, (key) => weight(query, key));
      const strongestKey = this.shade("keys", received, mark);
      const strongestQuery = this.shade("queries", mark?.side === "keys" ? given : null, mark);

      const hidden = 1 - sum(this.visible(map.keys), received);
      const special = hidden > 0.02 ? `${percent(hidden)} goes to special tokens, which are hidden.` : "";
      let sentences = ["The mean over all queries.", strongestKey, special];
      if (mark?.side === "queries") sentences = [`Where “${mark.label}” looks.`, strongestKey, special];
      if (mark?.side === "keys") sentences = [`What looks at “${mark.label}”.`, strongestQuery, `It gets ${percent(sum(mark.tokens, received))} of the mean query's attention.`];
      this.querySelector(".status").textContent = sentences.join(" ");
    }

    /** Shades a side's marks by `weightOf` their token, or not at all, and names the strongest. */
    shade(side, weightOf, chosen) {
      const marks = this.marks[side];
      const values = marks.map((mark) => (weightOf ? weightOf(mark.token) : 0));
      const strongest = largest(values);
      const full = Math.max(strongest, this.map.fullShade);
      marks.forEach((mark, at) => {
        mark.node.title = weightOf ? `${mark.label}: ${percent(values[at])}` : mark.label;
        for (const node of [mark.node, mark.outline].filter(Boolean)) {
          node.style.setProperty("--strength", weightOf ? (values[at] / full).toFixed(2) : "");
          node.classList.toggle("active", mark === chosen);
        }
      });
      return strongest ? `Strongest: “${marks[values.indexOf(strongest)].label}”, ${percent(strongest)}.` : "";
    }
  }

  if (!customElements.get("wvl-attention")) customElements.define("wvl-attention", Attention);
})();
