// Saves the graph as it is shown.

import { h, shape } from "./dom.js";

const PNG_SCALE = 2;
const LONGEST_CANVAS_SIDE = 16000;

function standalone(svg) {
  const readable = [...document.styleSheets].filter((sheet) => !sheet.href);
  const rules = readable
    .flatMap((sheet) => [...sheet.cssRules])
    .filter((rule) => rule.selectorText?.startsWith(".irlens-graph"));
  const copy = svg.cloneNode(true);
  copy.classList.add("standalone");
  copy.prepend(shape("style", {}, rules.map((rule) => rule.cssText).join("\n")));
  return new Blob([new XMLSerializer().serializeToString(copy)], { type: "image/svg+xml" });
}

function download(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10000);
}

export function exportSvg(svg) {
  download(standalone(svg), "graph.svg");
}

export async function exportPng(svg) {
  const image = h("img", { src: URL.createObjectURL(standalone(svg)) });
  await image.decode();
  const [width, height] = [svg.width.baseVal.value, svg.height.baseVal.value];
  const scale = Math.min(PNG_SCALE, LONGEST_CANVAS_SIDE / Math.max(width, height));
  const canvas = h("canvas", { width: Math.round(width * scale), height: Math.round(height * scale) });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  canvas.toBlob((blob) => download(blob, "graph.png"));
}
