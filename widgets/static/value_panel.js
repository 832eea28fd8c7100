// The Value tab: one op, and what became of its results.

import { fill, h } from "./dom.js";
import { TensorView } from "./heatmap.js";
import { histogram, totalsPlot } from "./plots.js";

function facts(rows, valueTag = "td") {
  return h("table.facts", {}, rows.map(([name, value]) => h("tr", {}, h("th", {}, name), h(valueTag, {}, value))));
}

function runningTotal(link, path, result, tensor) {
  const plot = h("div");
  async function draw() {
    try {
      const { buffers, accumulator, caption: text } = await link.ask("sum", { path, result, index: tensor.tile.index });
      const [counts, held, exact] = buffers.map((buffer) => new Float64Array(buffer));
      fill(plot, totalsPlot(counts, [{ name: "exact", values: exact }, { name: `in ${accumulator}`, values: held }]), h("p", {}, text));
    } catch (error) {
      fill(plot, h("p.faint", {}, error.message));
    }
  }
  return [h("button.plain", { onclick: draw }, "Show how this element was added up"), plot];
}

function resultSection(link, path, value, result, isOneOfMany) {
  const tensor = !value.isEmpty && new TensorView((index, axes) => link.ask("tile", { path, result, index, axes }), value.format, link.isLive);
  return [
    isOneOfMany && h("h4.code", {}, value.name),
    facts(value.rows),
    value.exponents.length > 0 && [h("h4", {}, `Exact magnitudes, over the range of ${value.format.name}`), histogram(value.exponents, value.format)],
    tensor && tensor.element,
    tensor && value.isSum && link.isLive && runningTotal(link, path, result, tensor),
  ];
}

export function valuePanel(link) {
  const element = h("div.prose");
  return {
    element,
    needsSelection: true,
    load: async (path) => ({ ...(await link.ask("op", { path })), path }),
    show({ path, title, types, places, attributes, problems, findings, values }) {
      fill(
        element,
        h("h3.code", {}, title),
        h("p.faint", {}, h("span.code", {}, types), places.map((place) => ` · ${place}`)),
        [...problems, ...findings].map((text) => h("p.callout", {}, text)),
        values.map((value, result) => resultSection(link, path, value, result, values.length > 1)),
        attributes.length > 0 && [h("h4", {}, "Attributes"), facts(attributes, "td.code")],
      );
    },
  };
}
