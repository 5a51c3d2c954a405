// Gradio runs this once, with `element` and `props` in scope. The value is set as HTML here, so
// that Gradio's templating never evaluates it.

element.firstElementChild.innerHTML = props.value;
import(new URL("wvl/static/page.js", document.baseURI)).then((page) => page.start(element));
