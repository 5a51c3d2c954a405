// The Review tab's keys. Each presses the button or link that names it in `data-key`.

export function pressReviewKey(event, root) {
  const form = root.querySelector(".review");
  if (!form || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.target.matches("input, textarea, select, video")) {
    if (key === "Escape") form.focus();
    return;
  }
  // Enter on a link that was reached with the keyboard is meant for that link.
  if (key === "Enter" && event.target.matches(":is(a, button):focus-visible")) return;
  const target = form.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (!target) return;
  event.preventDefault();
  if (target.matches("textarea")) target.focus();
  else {
    form.focus({ preventScroll: true });
    target.click();
  }
}
