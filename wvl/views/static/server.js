// Requests to the explorer's routes, in the name of this browser.

const TOKEN_NAME = "wvl-visitor";
const YEAR_SECONDS = 365 * 24 * 3600;

/** The server was reached and said no. Any other error means that it was not reached. */
export class Refusal extends Error {}

/** A refusal that one of the form's options can settle. */
export class Unsettled extends Refusal {}

/** Local storage, or a plain object where the browser forbids it, as some do in a frame. */
export function storage(kind = "localStorage") {
  try {
    return window[kind];
  } catch {
    return {};
  }
}

// Pictures and clips send the cookie. Our own requests send a header, since a frame may have no cookies.
function identify() {
  const cookie = document.cookie.match(new RegExp(`${TOKEN_NAME}=(\\w+)`))?.[1];
  const token = cookie ?? storage()["wvl-token"] ?? crypto.getRandomValues(new BigUint64Array(2)).join("");
  const scope = location.protocol === "https:" ? "SameSite=None; Secure; Partitioned" : "SameSite=Lax";
  document.cookie = `${TOKEN_NAME}=${token}; Path=/; Max-Age=${YEAR_SECONDS}; ${scope}`;
  storage()["wvl-token"] = token;
  return token;
}

window.wvlVisitor = identify();
const headers = { "X-Visitor": window.wvlVisitor };

function failure(status, text) {
  if (status === 401) return new Error("You are signed out. Reload the page to sign in.");
  if (status === 400) return new Refusal(text);
  if (status === 409) return new Unsettled(text);
  return new Error(`The app answered with error ${status}.`);
}

export function explain(error) {
  return error instanceof TypeError ? "The app cannot be reached." : error.message;
}

export async function get(address, options = {}) {
  const response = await fetch(address, { headers, ...options });
  if (!response.ok) throw failure(response.status, await response.text());
  return response;
}

/** Does something to what `address` shows. The answer may name the address to show next. */
export async function act(action, address, fields) {
  const response = await get(`wvl/act/${action}${address}`, { method: "POST", body: JSON.stringify(fields) });
  return response.json();
}

/** With XMLHttpRequest, since fetch does not tell how much has been sent. */
export function upload(file, fields, report) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", `wvl/upload?${new URLSearchParams({ ...fields, name: file.name })}`);
    request.setRequestHeader("X-Visitor", window.wvlVisitor);
    request.upload.onprogress = ({ loaded, total }) => report(loaded / total);
    request.onerror = () => reject(new Error("The upload was broken off. Nothing was kept."));
    request.onload = () => {
      if (request.status === 200) resolve(JSON.parse(request.responseText));
      else reject(failure(request.status, request.responseText));
    };
    request.send(file);
  });
}

export function saveAs(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(URL.revokeObjectURL, 60_000, link.href);
}
