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
