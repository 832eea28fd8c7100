// The IR and Diff tabs. A panel has an `element`, `load(path)` which asks for its data, and `show(data)`.

import { CodeView } from "./code.js";
import { debounced, fill, h } from "./dom.js";

export function diffPanel(link) {
  const code = new CodeView((path) => link.set("selected", path));
  const summary = h("div.faint.summary");
  return {
    element: h("div.column", {}, summary, code.element),
    load: () => link.ask("diff"),
    select: (path) => code.select(path),
    show(data) {
      summary.textContent = data.summary;
      code.show(data);
    },
  };
}

export function textPanel(link, act) {
  const code = new CodeView((path) => link.set("selected", path));
  const editor = textEditor(link);
  const toggle = h("button.edit", { onclick: toggleEditing }, "Edit the input");

  async function toggleEditing() {
    const text = editor.element.hidden ? await act("source") : undefined;
    const isEditing = text !== undefined;
    toggle.textContent = isEditing ? "Done" : "Edit the input";
    code.element.hidden = isEditing;
    editor.element.hidden = !isEditing;
    if (isEditing) editor.start(text);
  }

  return {
    element: h("div.column", {}, code.element, editor.element, link.isLive && toggle),
    load: () => link.ask("text"),
    select: (path) => code.select(path),
    show: (data) => code.show(data),
  };
}

function textEditor(link) {
  const area = h("textarea.code", { spellcheck: "false", wrap: "off", "aria-label": "The input's IR" });
  const numbers = h("div.numbers.code", { "aria-hidden": "true" });
  const message = h("div.problem.summary", { role: "status" });

  function mark(problem) {
    const lineNumber = (_, index) => h("div", { "data-kind": index + 1 === problem?.line && "invalid" }, index + 1);
    fill(numbers, area.value.split("\n").map(lineNumber));
    message.textContent = problem ? `✕ ${problem.message}` : "";
  }

  const submit = () => link.ask("edit", { text: area.value }).then(mark, mark);
  area.addEventListener("input", debounced(350, submit));
  area.addEventListener("scroll", () => (numbers.scrollTop = area.scrollTop));
  return {
    element: h("div.column.editor", { hidden: true }, h("div.sheet-of-text", {}, numbers, area), message),
    start(text) {
      area.value = text;
      mark(null);
      area.focus();
    },
  };
}
