// A feature's values in the baseline and afterwards, side by side.

import { element } from "./dom.js";
import { reading, whole } from "./format.js";
import { bar, name } from "./parts.js";

/** Each bin's range, with as many digits as it takes to tell the edges apart. */
function ranges(edges) {
  const written = (digits) => edges.map((edge) => reading(edge, digits));
  const texts = written([3, 4, 5, 6, 8].find((digits) => new Set(written(digits)).size === edges.length) ?? 12);
  const between = texts.map((text, index) => (index ? `${texts[index - 1]} to ${text}` : `up to ${text}`));
  return [...between, texts.length ? `over ${texts.at(-1)}` : "any value"];
}

export function beforeAndAfter({ edges, labels, before, after }, ...headings) {
  const rows = (labels.length ? labels : ranges(edges)).map((label, bin) => [label, before[bin] ?? 0, after[bin] ?? 0]);
  const missing = [before, after].map((shares) => Math.max(0, 1 - shares.reduce((sum, share) => sum + share, 0)));
  if (Math.max(...missing) >= 0.005) rows.push(["no value", ...missing]);
  const largest = Math.max(...rows.flatMap(([, ...shares]) => shares));
  const cell = (share) => element("td", {}, element("div", {}, `${whole(100 * share)}%`, bar(share / largest)));
  const row = ([label, ...shares]) => element("tr", {}, element("th", { scope: "row" }, name(label)), shares.map(cell));
  const head = element(
    "tr",
    {},
    ["Value", ...headings].map((text) => element("th", { scope: "col" }, text)),
  );
  return element("table.histogram", {}, element("thead", {}, head), element("tbody", {}, rows.map(row)));
}

/**
 * The two distributions on one axis of values. The bins hold about equal shares of the baseline, so it is their widths
 * that show its shape. The open bins at the ends are drawn three times as wide as their neighbours.
 */
export function shape({ edges, before, after }) {
  if (edges.length < 5) return null;
  const ends = [edges[0] - 3 * (edges[1] - edges[0]), edges.at(-1) + 3 * (edges.at(-1) - edges.at(-2))];
  const bounds = [ends[0], ...edges, ends[1]];
  const widths = before.map((_, bin) => (bounds[bin + 1] - bounds[bin]) / (ends[1] - ends[0]));
  const tallest = Math.max(...[before, after].flatMap((shares) => shares.map((share, bin) => share / widths[bin])));
  const column = (width, bin) => {
    const height = (shares) => ({ style: `height: ${(100 * shares[bin]) / width / tallest}%` });
    return element(
      "div",
      { style: `width: ${100 * width}%` },
      element("i", height(before)),
      element("b", height(after)),
    );
  };
  const label = (edge) => {
    return element("span", { style: `left: ${(100 * (edge - ends[0])) / (ends[1] - ends[0])}%` }, reading(edge));
  };
  return element("div.shape", { "aria-hidden": true }, widths.map(column), [edges[0], edges.at(-1)].map(label));
}

/** The picture of a change that has no histogram. */
export function twoValues(before, after) {
  if (before == null || after == null) return null;
  const largest = Math.max(Math.abs(before), Math.abs(after));
  const row = (label, value) => {
    const cell = element("td", {}, element("div", {}, reading(value), bar(Math.abs(value) / largest)));
    return element("tr", {}, element("th", { scope: "row" }, label), cell);
  };
  return element("table.histogram.two", {}, element("tbody", {}, row("Before", before), row("After", after)));
}
