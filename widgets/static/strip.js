// The passes in order, with a checkbox and a verdict each, and the steppers.

import { fill, h, iconButton } from "./dom.js";

export function stepBy(link, direction) {
  const steps = link.get("_strip");
  let index = link.get("step") + direction;
  while (steps[index]?.idle) index += direction;
  if (steps[index]) link.set("step", index);
}

export function rewriteBy(link, direction) {
  const count = link.get("_status").rewrites;
  const next = link.get("rewrite") < 0 ? 1 : link.get("rewrite") + direction;
  if (link.isLive && count) link.set("rewrite", next >= 1 && next <= count ? next : -1);
}

export function passStrip(link, act) {
  const chips = h("div.chips", { role: "list", "aria-label": "Passes" });
  const offers = h("div.popup.offers", { hidden: true });
  const add = link.isLive && iconButton("+", "Add a pass", offerPasses);

  async function offerPasses() {
    if (!offers.hidden) {
      offers.hidden = true;
      return;
    }
    const choose = (name) => {
      offers.hidden = true;
      act("add", { name });
    };
    const rows = ((await act("passes")) ?? []).map(({ name, about, applies }) =>
      h(
        "button.row",
        { onclick: () => choose(name), "data-applies": String(applies) },
        h("b", {}, name),
        h("span.faint", {}, applies === false ? `No effect here. ${about}` : about),
      ),
    );
    fill(offers, rows).hidden = false;
    rows[0]?.focus({ preventScroll: true });
  }

  function chip(step, index, steps) {
    const isCurrent = index === link.get("step");
    const canEdit = link.isLive && step.editable;
    const verdict = step.error ? { word: "failed", symbol: "✕", reason: step.error } : step.verdict;
    const toggle = {
      type: "checkbox",
      checked: step.enabled,
      disabled: !link.isLive,
      "aria-label": `Run ${step.name}`,
      "data-focus": `toggle ${index}`,
    };
    return h(
      "div.chip",
      { role: "listitem", "aria-current": isCurrent && "step", "data-off": !step.enabled },
      step.editable && h("input", { ...toggle, onchange: () => act("toggle", { index }) }),
      h(
        "button.name",
        { title: step.about, "data-focus": `step ${index}`, onclick: () => link.set("step", index) },
        step.name,
      ),
      verdict &&
        h(
          "span.verdict",
          {
            "data-verdict": verdict.word,
            title: `${verdict.word}: ${verdict.reason}`,
            role: "img",
            "aria-label": verdict.word,
          },
          verdict.symbol,
        ),
      isCurrent &&
        canEdit && [
          iconButton("‹", "Move this pass earlier", () => act("move", { index, by: -1 }), !steps[index - 1].editable),
          iconButton("›", "Move this pass later", () => act("move", { index, by: 1 }), !steps[index + 1]),
          iconButton("×", "Remove this pass", () => act("remove", { index })),
        ],
    );
  }

  link.watch(["_strip", "step"], () => {
    const steps = link.get("_strip");
    const focused = chips.querySelector(":focus")?.dataset.focus;
    const items = [];
    let idle = [];
    for (const [index, step] of [...steps, null].entries()) {
      if (step?.idle && index !== link.get("step")) {
        idle.push(step.name);
        continue;
      }
      if (idle.length)
        items.push(h("span.idle", { title: `Changed nothing: ${idle.join(", ")}` }, `${idle.length} idle`));
      idle = [];
      if (step) items.push(chip(step, index, steps));
    }
    fill(chips, items);
    if (focused) chips.querySelector(`[data-focus="${focused}"]`)?.focus({ preventScroll: true });
    const current = chips.querySelector("[aria-current]");
    if (current)
      chips.scrollLeft = current.offsetLeft - chips.offsetLeft - (chips.clientWidth - current.offsetWidth) / 2;
  });

  const previous = iconButton("◀", "Previous pass ([)", () => stepBy(link, -1));
  const next = iconButton("▶", "Next pass (])", () => stepBy(link, 1));
  return h("div.bar.strip", {}, previous, next, chips, add, offers, link.isLive && rewriteStepper(link));
}

/** The slider's last position is the whole pass; the others are single rewrites. */
function rewriteStepper(link) {
  const label = h("span.count");
  const slider = h("input", { type: "range", min: 1, "aria-label": "Rewrite" });
  slider.addEventListener("input", () => link.set("rewrite", slider.value === slider.max ? -1 : Number(slider.value)));
  const stepper = h(
    "div.rewrites",
    {},
    iconButton("‹", "Previous rewrite (,)", () => rewriteBy(link, -1)),
    slider,
    iconButton("›", "Next rewrite (.)", () => rewriteBy(link, 1)),
    label,
  );
  link.watch(["_status", "rewrite"], () => {
    const count = link.get("_status").rewrites ?? 0;
    const rewrite = link.get("rewrite");
    stepper.hidden = !count;
    slider.max = count + 1;
    slider.value = rewrite < 0 ? count + 1 : rewrite;
    label.textContent = rewrite < 0 ? `${count} rewrite${count === 1 ? "" : "s"}` : `rewrite ${rewrite}/${count}`;
  });
  return stepper;
}
