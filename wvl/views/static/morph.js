// Redrawing in place. An element that stays keeps its focus, its caret, its chosen file and its playback.

/** Elements with the same signature stand for each other. A `data-id` ties one to its post or run. */
function signature(element) {
  const option = element.matches("option") ? element.value : "";
  const attributes = ["id", "data-id", "name", "label"].map((name) => element.getAttribute(name));
  return [element.tagName, element.classList[0], option, ...attributes].join("|");
}

export function morph(element, html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  const focused = document.activeElement;
  morphChildren(element, template.content);
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

function morphChildren(parent, model) {
  const spare = new Map();
  for (const child of parent.children) {
    if (!spare.has(signature(child))) spare.set(signature(child), []);
    spare.get(signature(child)).push(child);
  }
  const children = [...model.childNodes].map((wanted) => {
    const kept = wanted instanceof Element && spare.get(signature(wanted))?.shift();
    if (!kept) return wanted;
    morphElement(kept, wanted);
    return kept;
  });
  const staying = new Set(children);
  for (const child of [...parent.childNodes]) {
    if (!staying.has(child)) child.remove();
  }
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

function morphElement(element, model) {
  if (element.hasAttribute("data-scripted") || element.isEqualNode(model)) return;
  for (const { name } of [...element.attributes]) {
    if (!model.hasAttribute(name) && name !== "open") element.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
  morphChildren(element, model);
}

/** Makes a field show what its markup says. A browser stops doing so once the user has changed it. */
export function resetField(field) {
  if (field.type === "checkbox") field.checked = field.defaultChecked;
  else if (field.options) field.selectedIndex = Math.max(0, [...field.options].findIndex((option) => option.defaultSelected));
  else if (field.value !== field.defaultValue) field.value = field.defaultValue;
}
