// Figures. An element with `data-figure` holds a Plotly figure as JSON; any other figure is an SVG.

import { saveAs } from "./server.js";

const PRINT_INK = "#1e293b";
const PRINT_WIDTH = 520;
const PNG_SCALE = 3;
const DIGITS = 1e6; // of a stored probability

const drawnFrom = new WeakMap(); // what each canvas shows
let loading = null;

/** plotly.js is large, so it is fetched when the first figure needs it. */
function plotly() {
  loading ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: "wvl/plotly.min.js" });
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => {
      loading = null;
      reject(new TypeError("plotly.js could not be fetched"));
    };
    document.head.append(script);
  });
  return loading;
}

/** `follow(changes)` and `open(link)` are how a click on a point changes the address. */
export async function draw(root, { follow, open }) {
  for (const canvas of root.querySelectorAll("[data-figure] .canvas")) {
    const figure = canvas.closest("[data-figure]");
    const ink = getComputedStyle(figure).color;
    const wanted = figure.dataset.figure + ink;
    if (drawnFrom.get(canvas) === wanted) continue;
    const Plotly = await plotly();
    if (!canvas.isConnected) continue;
    const isNew = !drawnFrom.has(canvas);
    drawnFrom.set(canvas, wanted);
    const { data, layout } = JSON.parse(figure.dataset.figure);
    const isMap = layout.dragmode === "lasso";
    canvas.style.height = `${layout.height}px`;
    // A drag on a curve scrolls the page, as it should on a phone.
    const modebar = { bgcolor: "transparent", color: "#888888", activecolor: ink };
    const shown = { dragmode: false, uirevision: figure.dataset.name, ...layout, modebar, font: { color: ink } };
    const buttons = [["lasso2d", "zoom2d", "pan2d", "resetScale2d"]];
    await Plotly.react(canvas, data, shown, { responsive: true, displaylogo: false, displayModeBar: isMap, modeBarButtons: buttons });
    if (!isNew) continue;
    canvas.on("plotly_click", ({ points }) => clicked(figure.dataset, points[0].customdata, { follow, open }));
    canvas.on("plotly_selected", (selected) => selected?.lassoPoints && follow(lassoed(selected.lassoPoints)));
  }
}

function clicked({ sets, links }, value, { follow, open }) {
  if (sets === "threshold") follow({ threshold: Math.floor(value * DIGITS) / DIGITS });
  else if (sets) follow({ [sets]: String(value) });
  else if (JSON.parse(links)[value]) open(JSON.parse(links)[value]);
}

/** At most some forty corners, so that the address stays short. */
function lassoed({ x, y }) {
  const stride = Math.ceil(x.length / 40);
  const corners = x.map((_, at) => [x[at].toPrecision(4), y[at].toPrecision(4)]).filter((_, at) => at % stride === 0);
  return { area: corners.join(), p: null, post: null };
}

/** Always dark on white, whatever the page's theme. */
export async function save(figure, format) {
  const blob = await (figure.dataset.figure ? fromPlotly(figure, format) : fromSvg(figure.querySelector("svg"), format));
  saveAs(blob, `${figure.dataset.name}.${format}`);
}

async function fromPlotly(figure, format) {
  const { data, layout } = JSON.parse(figure.dataset.figure);
  const printed = { ...layout, font: { color: PRINT_INK }, paper_bgcolor: "white", plot_bgcolor: "white" };
  const size = { width: Math.max(PRINT_WIDTH, figure.querySelector(".canvas")?.clientWidth ?? 0), height: layout.height };
  const address = await (await plotly()).toImage({ data, layout: printed }, { format, ...size, scale: format === "png" ? PNG_SCALE : 1 });
  return (await fetch(address)).blob();
}

async function fromSvg(svg, format) {
  const blob = new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
  if (format === "svg") return blob;
  const image = Object.assign(new Image(), { src: URL.createObjectURL(blob) });
  await image.decode();
  const canvas = new OffscreenCanvas(image.width * PNG_SCALE, image.height * PNG_SCALE);
  const pen = canvas.getContext("2d");
  pen.fillStyle = "white";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}
