// The Rules and Verifier tabs.

import { fill, h } from "./dom.js";

const STATUS_SIGNS = { passed: "✓", failed: "✕", skipped: "–" };

export function rulesPanel(link) {
  const element = h("div.prose");
  const firing = ({ rule, op }, position) =>
    h(
      "button.row",
      {
        "aria-current": link.get("rewrite") === position + 1 && "true",
        disabled: !link.isLive,
        onclick: () => link.set("rewrite", position + 1),
      },
      h("b", {}, `${position + 1}. ${rule}`),
      h("span.code.faint", {}, op),
    );
  const refusal = ({ rule, op, reason, path }) =>
    h(
      "button.row.wraps",
      { onclick: () => path && link.set("selected", path) },
      h("b", {}, rule),
      h("span.code.faint", {}, op),
      h("div", {}, reason),
    );
  const definition = ([name, { summary, exact, source }]) =>
    h(
      "details",
      {},
      h(
        "summary",
        {},
        h("b", {}, name),
        h("span.faint", {}, exact ? " bit-exact. " : " may change the numbers. "),
        summary,
      ),
      h("pre.code", {}, source),
    );
  return {
    element,
    load: () => link.ask("rules"),
    show({ summary, fired, declined, unlisted, rules }) {
      fill(
        element,
        h("p", {}, summary),
        !fired.length && !declined.length && h("p.faint", {}, "No rule of ours fired or declined in this step."),
        fired.length > 0 && [h("h4", {}, "Fired"), fired.map(firing)],
        declined.length > 0 && [h("h4", {}, "Declined"), declined.map(refusal)],
        unlisted > 0 && h("p.faint", {}, `${unlisted} more are in timeline[step].rewrites and .declined.`),
        Object.keys(rules).length > 0 && [h("h4", {}, "The rules"), Object.entries(rules).map(definition)],
      );
    },
  };
}

export function verifierPanel(link) {
  const element = h("div.prose");
  const sign = (status) =>
    h("span.status", { "data-status": status, role: "img", "aria-label": status }, STATUS_SIGNS[status]);
  const check = ({ label, status, text }) =>
    h(
      "div.check",
      {},
      sign(status),
      h("b", {}, label),
      h(status === "failed" ? "span.problem" : "span.faint", {}, text),
    );
  const stage = ({ stage: name, status, reason, checks }) => [
    h("h4", {}, sign(status), ` ${name}: ${status}`),
    reason && !checks.some(({ text }) => text === reason) && h("p", {}, reason),
    checks.map(check),
  ];
  const typeRow = (tag) => (cells) =>
    h(
      "tr",
      {},
      cells.map((cell) => h(tag, {}, cell)),
    );
  return {
    element,
    needsSelection: true,
    load: (path) => link.ask("verifier", { path }),
    show({ title, stages, types, problems = [] }) {
      fill(
        element,
        h("h3.code", {}, title),
        problems.map((problem) => h("p.callout", {}, problem)),
        types.length > 0 &&
          h("table.types", {}, typeRow("th")(["declared", "inferred"]), types.map(typeRow("td.code"))),
        stages.length ? stages.map(stage) : h("p.faint", {}, "There is nothing to check here."),
      );
    },
  };
}
