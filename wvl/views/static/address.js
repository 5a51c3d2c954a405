// The address is the page's state. Everything that changes the view does so through `go`.

import { storage } from "./server.js";

const LAST = "wvl-last-address";

export const viewOf = (address) => new URLSearchParams(address).get("view") ?? "analyse";

/** `changes` maps a key to its value, to a list of values, or to null to remove it. */
export function changed(address, changes) {
  const query = new URLSearchParams(address);
  for (const [key, value] of Object.entries(changes)) {
    const values = [value ?? []].flat();
    if (values.length === 1) query.set(key, values[0]);
    else {
      query.delete(key);
      values.forEach((one) => query.append(key, one));
    }
  }
  return `?${query}`;
}

/** What a link would change on the page that it was drawn on. */
export function difference(from, to) {
  const [before, after] = [from, to].map((address) => new URLSearchParams(address));
  const keys = [...before.keys(), ...after.keys()];
  const differing = keys.filter((key) => JSON.stringify(before.getAll(key)) !== JSON.stringify(after.getAll(key)));
  return Object.fromEntries(differing.map((key) => [key, after.getAll(key)]));
}

/** Writes the address, and keeps Gradio's own keys in it, such as `__theme`. */
export function write(address, replace) {
  const gradios = [...new URLSearchParams(location.search)].filter(([key]) => key.startsWith("__"));
  const whole = changed(address, Object.fromEntries(gradios));
  if (whole !== location.search) history[replace ? "replaceState" : "pushState"](null, "", whole);
  if (viewOf(whole) !== "analyse") storage("sessionStorage")[LAST] = whole;
}

export function go(address, replace = false) {
  write(address, replace);
  window.dispatchEvent(new Event("wvl-address"));
}

/** Where a tab's header leads: the explorer's tabs share their filters, and Analyse has its own address. */
export function ofTab(view) {
  if (view === "analyse") return window.wvlAnalyseAddress ?? "?view=analyse";
  if (viewOf(location.search) !== "analyse") return changed(location.search, { view });
  return changed(storage("sessionStorage")[LAST] ?? location.search, { view });
}
