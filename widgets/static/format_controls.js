// What the three views of number formats share. Each `mountX(container, ask)` builds its controls in `container`, and
// gives `{ show, change }`. `ask(changes)` must resolve to the view's data once those settings have been changed.

import { fill, h } from "./dom.js";

/** Asks one question at a time, so that a dragged slider never leaves the kernel with a queue. */
export function askingFor(container, ask, draw, ...children) {
  const problem = h("p.problem", { role: "alert", hidden: true });
  fill(container, h("div.format-view", {}, children, problem));
  let [waiting, isAsking] = [null, false];

  function show(data) {
    const focused = container.querySelector(":focus")?.ariaLabel;
    problem.hidden = true;
    draw(data, isAsking && waiting !== null);
    if (focused && !container.querySelector(":focus")) {
      [...container.querySelectorAll("[aria-label]")]
        .find((control) => control.ariaLabel === focused)
        ?.focus({ preventScroll: true });
    }
  }

  async function change(changes = {}) {
    waiting = { ...waiting, ...changes };
    if (isAsking) return;
    isAsking = true;
    while (waiting) {
      const asked = waiting;
      waiting = null;
      try {
        show(await ask(asked));
      } catch (error) {
        fill(problem, error.message).hidden = false;
      }
    }
    isAsking = false;
  }

  return { show, change };
}

/** `options` is a list of [value, label]; `pick` is given the value. */
export function choiceOf(label, options, current, pick) {
  const rows = options.map(([value, text]) => h("option", { selected: value === current }, text));
  return h(
    "label",
    {},
    label,
    h("select", { "aria-label": label, onchange: ({ target }) => pick(options[target.selectedIndex][0]) }, rows),
  );
}

export function formatChoice(label, { offered, format }, pick) {
  return choiceOf(
    label,
    (offered ?? [format]).map((name) => [name, name]),
    format,
    pick,
  );
}
