// From one picture to the next: what stays put on the screen, and how the rest glides.

const MOVE_ANIMATION = { duration: 220, easing: "ease-out" };

/** Where everything is before the viewport gets a new picture. */
export class Departure {
  #view;
  #boxes;
  #anchor;
  #frame;
  #wasAllInView;

  /** `anchor` is the selection, or a group that is opened or closed; `frame` is the open group being looked at. */
  constructor(view, anchor, frame) {
    this.#view = view;
    this.#boxes = new Map(view.all(".box").map((box) => [box.dataset.key, view.anchorOf(box)]));
    [this.#anchor, this.#frame] = [anchor, frame].map((item) => item && view.anchorOf(item));
    this.#wasAllInView = view.showsAll;
  }

  /** The anchor stays where it was, or else as many boxes as can. A graph that was all in view is kept so. */
  arrive(anchor, frame, isToggle) {
    const view = this.#view;
    const boxes = view.all(".box");
    const kept = boxes.map((box) => [box, this.#boxes.get(box.dataset.key)]).filter(([, was]) => was);
    const mostlyChanged = 2 * kept.length < Math.max(this.#boxes.size, boxes.length);
    const pins = [[anchor, this.#anchor], mostlyChanged ? [frame, this.#frame] : []];
    const pin = pins.find(([item, was]) => item && was);
    const shift = commonest((pin ? [pin] : kept).map(([item, was]) => this.#wayBack(item, was)));
    if (shift) view.place(view.x + shift[0], view.y + shift[1]);

    const isHeld = view.isUserPlaced || (pin && !isToggle);
    if (!shift || (!isHeld && (mostlyChanged || (this.#wasAllInView && !view.showsAll)))) view.fit();
    const worthSeeing = anchor ?? (isHeld ? null : view.all('[data-mark="finding"]')[0]);
    if (worthSeeing) view.bringIntoView(worthSeeing);
    if (this.#boxes.size && !matchMedia("(prefers-reduced-motion: reduce)").matches) this.#glide(boxes);
  }

  #wayBack(item, was) {
    return this.#view.anchorOf(item).map((now, axis) => was[axis] - now);
  }

  #glide(boxes) {
    let hasMoved = false;
    for (const box of boxes) {
      const was = this.#boxes.get(box.dataset.key);
      const back = was && this.#wayBack(box, was).map((length) => length / this.#view.scale);
      if (back && Math.hypot(...back) < 1) continue;
      hasMoved ||= Boolean(back);
      box.animate(back ? { translate: [`${back[0]}px ${back[1]}px`, "0 0"] } : { opacity: [0, 1] }, MOVE_ANIMATION);
    }
    for (const edge of hasMoved ? this.#view.all(".edge, .frame") : [])
      edge.animate({ opacity: [0, 0, 1] }, MOVE_ANIMATION);
  }
}

function commonest(shifts) {
  const alike = Map.groupBy(shifts, (shift) => String(shift.map(Math.round)));
  return [...alike.values()].sort((a, b) => b.length - a.length)[0]?.[0];
}
