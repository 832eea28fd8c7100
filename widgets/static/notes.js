// Under the graph: findings, errors, progress, and the settings that the numbers hold for.

import { fill, h } from "./dom.js";

const NOTE_SIGNS = { finding: "⚠", invalid: "✕", error: "✕" };

export function notesBar(link, act, onChoose) {
  const list = h("div.notes", { "aria-live": "polite" });
  const footer = h("div.status-line.faint");
  let failure = null;

  function note({ kind, text, path }) {
    const choose = () => {
      link.set("selected", path);
      onChoose(kind);
    };
    return h(
      path ? "button.note" : "div.note",
      { "data-kind": kind, onclick: path ? choose : null },
      h("span.sign", {}, NOTE_SIGNS[kind]),
      h("span", {}, text),
    );
  }

  function update() {
    const { notes = [], result, settings, rule } = link.get("_status");
    const { doing, share, offer, error } = link.get("_activity");
    const errors = [failure, error].filter(Boolean).map((text) => ({ kind: "error", text }));
    fill(list, [...errors, ...notes].map(note));
    const isHealthy = result && !notes.some(({ kind }) => kind === "finding");
    const outcome = [rule && `After ${rule}.`, isHealthy && "✓ No findings.", result].filter(Boolean).join(" ");
    fill(
      footer,
      h("span.outcome", {}, outcome),
      doing &&
        h(
          "span.activity",
          {},
          doing,
          h("progress", { value: share }),
          h("button.plain", { onclick: () => act("stop") }, "Stop"),
        ),
      offer && h("span.activity", {}, offer, h("button.plain", { onclick: () => act("run") }, "Run")),
      h("span.settings-used", {}, settings),
    );
  }

  link.watch(["_status", "_activity"], update);
  return {
    element: h("div.bottom", {}, list, footer),
    report(message) {
      failure = message;
      update();
    },
  };
}
