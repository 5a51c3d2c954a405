// Gradio's media inputs refuse what the browser does not know as an image or a video, such as HEIC,
// a voice note, or a file with the wrong extension. We read files by their content, so any may pass.
(() => {
  const kindAt = (node) => (node.closest?.("#post-image, #swap-image") ? "image" : node.closest?.("#post-video") ? "video" : null);

  function retyped(files, kind) {
    const all = new DataTransfer();
    for (const file of files) all.items.add(file.type.startsWith(`${kind}/`) ? file : new File([file], file.name, { type: `${kind}/unknown` }));
    return all.files;
  }

  const on = (name, handle) => document.addEventListener(name, (event) => kindAt(event.target) && handle(event, kindAt(event.target)), true);

  on("click", ({ target }, kind) => {
    if (target.type === "file") target.accept = kind === "image" ? "image/*,.heic,.heif,.avif" : "video/*,audio/*,.mkv,.gif";
  });
  on("change", ({ target }, kind) => {
    if (target.type === "file") target.files = retyped(target.files, kind);
  });
  on("drop", (event, kind) => {
    const input = event.target.closest(".block").querySelector("input[type=file]");
    if (!input || [...event.dataTransfer.files].every((file) => file.type.startsWith(`${kind}/`))) return;
    event.preventDefault();
    event.stopPropagation();
    input.files = event.dataTransfer.files;
    input.dispatchEvent(new Event("change", { bubbles: true }));
  });
  on("error", ({ target }) => {
    if (target.tagName === "IMG") target.alt = "This browser cannot show the file. The analysis will.";
  });
})();
