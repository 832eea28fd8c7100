// The graph pane: overlays, selection, opening groups, and moving smoothly from one picture to the next.

import { fill, h, iconButton } from "./dom.js";
import { exportPng, exportSvg } from "./export.js";
import { minimap } from "./minimap.js";
import { menu } from "./toolbar.js";
import { Viewport } from "./viewport.js";

const MOVE_ANIMATION = { duration: 220, easing: "ease-out" };

export class Canvas {
  #view = new Viewport();
  #earlier = new Viewport();
  #minimap = minimap(this.#view);
  #legend = h("div.legend");
  #crumbs = h("nav.crumbs", { "aria-label": "Groups" });
  #markup;
  #tracing = "";
  #toggledGroup = null;
  #way = [];

  constructor(link, act) {
    Object.assign(this, { link, act });
    this.#earlier.element.classList.add("earlier");
    const stage = h(
      "div.stage",
      { tabindex: 0, role: "application", "aria-label": "Graph. Arrow keys move between ops." },
      this.#earlier.element,
      this.#view.element,
      this.#minimap.element,
    );
    stage.addEventListener("keydown", (event) => this.#onKey(event));
    this.#view.element.addEventListener("click", (event) => this.#onClick(event));
    this.element = h("div.canvas", {}, this.#tools(), stage, this.#footer());
    link.watch(["_picture"], () => this.#redraw());
    link.watch(["overlay"], () => this.#paint());
    link.watch(["_selection"], () => this.#select(true));
    link.watch(["_focus"], () => this.#goTo(link.get("_focus")?.way ?? []));
  }

  #tools() {
    const view = this.#view;
    const trace = (direction, symbol) => {
      const button = iconButton(symbol, `Highlight all ${direction}`, () => this.#trace(direction));
      button.dataset.trace = direction;
      return button;
    };
    return h(
      "div.tools",
      {},
      this.#crumbs,
      trace("producers", "⇡"),
      trace("consumers", "⇣"),
      iconButton("−", "Zoom out (-)", () => view.zoomBy(0.8)),
      iconButton("+", "Zoom in (+)", () => view.zoomBy(1.25)),
      iconButton("⊡", "Fit (f)", () => view.fit(true)),
      h(
        "button.icon.word",
        { "aria-label": "Save as SVG", title: "Save as SVG", onclick: () => exportSvg(view.svg) },
        "SVG",
      ),
      h(
        "button.icon.word",
        { "aria-label": "Save as PNG", title: "Save as PNG", onclick: () => exportPng(view.svg) },
        "PNG",
      ),
      iconButton("⤢", "Full screen", () =>
        document.fullscreenElement ? document.exitFullscreen() : this.element.closest(".irlens").requestFullscreen(),
      ),
    );
  }

  #footer() {
    const { link } = this;
    if (!link.isLive) return h("div.tools.footer", {}, this.#legend);
    const everything = h("input", { type: "checkbox", onchange: () => link.set("everything", everything.checked) });
    link.watch(["everything"], () => (everything.checked = link.get("everything")));
    const comparison = menu(link, "comparison", "show", "_menus", (menus) => menus.comparison ?? []);
    return h(
      "div.tools.footer",
      {},
      this.#legend,
      h("label", { title: "Show constants and shape arithmetic as nodes" }, everything, "all ops"),
      comparison,
    );
  }

  #all(selector) {
    return [...this.#view.sheet.querySelectorAll(selector)];
  }

  #box(key) {
    return this.#all(".box").find((box) => box.dataset.key === key);
  }

  #group(key) {
    return this.#all("[data-group]").find((item) => item.dataset.group === key);
  }

  get #selectedBox() {
    return this.#view.sheet.querySelector(".selected");
  }

  #redraw() {
    const { svg, before } = this.link.get("_picture");
    const view = this.#view;
    this.#earlier.element.hidden = !before;
    this.#earlier.show(before);
    this.#earlier.fit();
    if (svg !== this.#markup) {
      const was = new Map(this.#all(".box").map((box) => [box.dataset.key, view.anchorOf(box)]));
      const held = () => (this.#toggledGroup ? this.#group(this.#toggledGroup) : this.#selectedBox);
      const anchoredAt = held() && view.anchorOf(held());
      const wasAllInView = view.showsAll;
      this.#markup = svg;
      view.show(svg);
      this.#select(false);
      this.#settle(held(), anchoredAt, was, wasAllInView);
      this.#toggledGroup = null;
      this.#minimap.redraw();
      this.#animate(was);
    }
    this.#paint();
  }

  /** The selection stays where it was, or else as many boxes as can. A graph that was all in view is kept so. */
  #settle(anchor, anchoredAt, was, wasAllInView) {
    const view = this.#view;
    const shiftOf = (item, target) => view.anchorOf(item).map((now, axis) => target[axis] - now);
    const kept = this.#all(".box").filter((box) => was.has(box.dataset.key));
    const shifts =
      anchor && anchoredAt ? [shiftOf(anchor, anchoredAt)] : kept.map((box) => shiftOf(box, was.get(box.dataset.key)));
    const [commonest] = [...Map.groupBy(shifts, (shift) => String(shift.map(Math.round))).values()].sort(
      (a, b) => b.length - a.length,
    );
    if (commonest) view.place(view.x + commonest[0][0], view.y + commonest[0][1]);
    const isHeld = view.isUserPlaced || (anchoredAt && !this.#toggledGroup);
    const mostlyChanged = 2 * kept.length < Math.max(was.size, this.#all(".box").length);
    if (!commonest || (!isHeld && (mostlyChanged || (wasAllInView && !view.showsAll)))) view.fit();
    const worthSeeing = anchor ?? (view.isUserPlaced ? null : this.#all('[data-mark="finding"]')[0]);
    if (worthSeeing) view.bringIntoView(worthSeeing);
  }

  #animate(was) {
    if (!was.size || matchMedia("(prefers-reduced-motion: reduce)").matches) return;
    const view = this.#view;
    let hasMoved = false;
    for (const box of this.#all(".box")) {
      const [from, to] = [was.get(box.dataset.key), view.anchorOf(box)];
      if (from && Math.hypot(from[0] - to[0], from[1] - to[1]) < 0.5) continue;
      hasMoved = true;
      const offset = from && `${(from[0] - to[0]) / view.scale}px ${(from[1] - to[1]) / view.scale}px`;
      box.animate(from ? { translate: [offset, "0 0"] } : { opacity: [0, 1] }, MOVE_ANIMATION);
    }
    if (hasMoved) for (const edge of this.#all(".edge, .frame")) edge.animate({ opacity: [0, 0, 1] }, MOVE_ANIMATION);
  }

  #paint() {
    const { paints = {}, legend = [] } = this.link.get("_picture").overlays?.[this.link.get("overlay")] ?? {};
    for (const box of this.#all(".box")) {
      const [tone, badge] = paints[box.dataset.key] ?? ["", ""];
      box.dataset.tone = tone;
      box.querySelector(".badge").textContent = badge;
    }
    const isUsed = Object.keys(paints).length > 0;
    fill(this.#legend, isUsed && legend.map(([tone, text]) => h("span.swatch", { "data-tone": tone }, text)));
  }

  #select(reveal) {
    const { key, crumbs } = this.link.get("_selection");
    const closed = (crumbs ?? []).map(([group]) => this.#group(group)).findLast((item) => item?.matches(".box"));
    const box = this.#box(key) ?? closed;
    this.#highlight(box);
    if (box && reveal) this.#view.bringIntoView(box);
    this.#showWay(crumbs ?? this.#way.filter(([group]) => this.#group(group)));
  }

  #highlight(box) {
    this.#selectedBox?.classList.remove("selected");
    box?.classList.add("selected");
    const edges = this.#all(".edge");
    const reached = this.#reachedFrom(box?.dataset.key, edges);
    const isTracing = Boolean(box && this.#tracing);
    for (const each of this.#all(".box")) each.classList.toggle("dimmed", isTracing && !reached.has(each.dataset.key));
    for (const edge of edges) {
      const ends = [edge.dataset.from, edge.dataset.to];
      edge.classList.toggle("dimmed", isTracing && !ends.every((key) => reached.has(key)));
      edge.classList.toggle("near", Boolean(box) && ends.includes(box.dataset.key));
    }
  }

  #reachedFrom(start, edges) {
    const stubs = this.#all("[data-source]").map((stub) => [stub.dataset.source, stub.dataset.key]);
    const pairs = [...edges.map((edge) => [edge.dataset.from, edge.dataset.to]), ...stubs];
    const [near, far] = this.#tracing === "producers" ? [1, 0] : [0, 1];
    const reached = new Set(this.#tracing ? [start] : []);
    for (const key of reached) for (const pair of pairs) if (pair[near] === key) reached.add(pair[far]);
    return reached;
  }

  #trace(direction) {
    this.#tracing = this.#tracing === direction ? "" : direction;
    for (const button of this.element.querySelectorAll("[data-trace]"))
      button.ariaPressed = button.dataset.trace === this.#tracing;
    this.#highlight(this.#selectedBox);
  }

  #goTo(way) {
    const group = way.length > 0 && this.#group(way.at(-1)[0]);
    if (!group) return;
    this.#showWay(way);
    this.#view.bringIntoView(group);
  }

  /** A crumb closes what is open below it. */
  #showWay(way) {
    this.#way = way;
    const crumb = (label, position) =>
      h("button", { onclick: () => way[position] && this.#setOpen(way[position][0], false) }, label);
    fill(
      this.#crumbs,
      way.length > 0 && [crumb("top", 0), way.map(([, label], position) => ["›", crumb(label, position + 1)])],
    );
  }

  async #setOpen(key, isOpen) {
    this.#toggledGroup = key;
    const way = await this.act("open", { key, is_open: isOpen });
    if (way) this.#showWay(way);
  }

  #activate(box, opens) {
    const { source, group, path } = box.dataset;
    if (source) return this.#moveTo(this.#box(source));
    if (group && (opens || !path)) return this.#setOpen(group, true);
    this.#moveTo(box);
  }

  #moveTo(box) {
    if (!box) return;
    this.#highlight(box);
    this.#view.bringIntoView(box);
    if (box.dataset.path) this.link.set("selected", box.dataset.path);
  }

  #onClick(event) {
    if (this.#view.wasDragged?.()) return;
    const box = event.target.closest(".box");
    if (box) this.#activate(box, event.target.matches(".expander") || event.detail === 2);
    else if (event.target.matches(".frame text")) this.#setOpen(event.target.parentNode.dataset.group, false);
    else this.link.set("selected", null);
  }

  #neighbour(box, key) {
    if (!box) return this.#all(".box")[0];
    const { key: here } = box.dataset;
    if (key === "ArrowUp") return this.#box(this.#all(".edge").find((edge) => edge.dataset.to === here)?.dataset.from);
    if (key === "ArrowDown")
      return this.#box(this.#all(".edge").find((edge) => edge.dataset.from === here)?.dataset.to);
    const boxes = this.#all(".box");
    return boxes[boxes.indexOf(box) + (key === "ArrowLeft" ? -1 : 1)];
  }

  #onKey(event) {
    const box = this.#selectedBox;
    const innermost = this.#way.findLast(([group]) => this.#group(group)?.matches(".frame"));
    const action = event.key.startsWith("Arrow")
      ? () => this.#moveTo(this.#neighbour(box, event.key))
      : {
          Enter: () => box && this.#activate(box, true),
          Backspace: () => innermost && this.#setOpen(innermost[0], false),
          f: () => this.#view.fit(true),
          p: () => this.#trace("producers"),
          c: () => this.#trace("consumers"),
          "+": () => this.#view.zoomBy(1.25),
          "-": () => this.#view.zoomBy(0.8),
        }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && event.key === "Enter")) return;
    event.preventDefault();
    action();
  }
}
