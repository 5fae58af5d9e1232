// The axes of the latest PCA snapshot: explained variance and loadings.

import { element, show } from "./dom.js";
import { brief, counted, percent } from "./format.js";
import { bar, button, empty, name, tag } from "./parts.js";

const NO_AXES = "No PCA snapshot covers enough records yet";

export function showVariance({ pca, series }) {
  const { ratios = [], count, above_noise: real, records } = pca?.axes ?? {};
  const pooled = series.length ? " of all series together" : "";
  const which = count > ratios.length ? `The first ${ratios.length} of ${count} axes` : "Each axis";
  show(
    "variance-caption",
    ratios.length ? `${which} and the running total, over ${counted(records, "record")}${pooled}` : NO_AXES,
  );
  let total = 0;
  const rows = ratios.map((ratio, index) =>
    element(
      index < real ? "li.row" : "li.row.noise",
      {},
      element("span.place", {}, `PC${index + 1}`),
      element("span.label", {}, bar(ratio / ratios[0]), index >= real && tag("noise", "plain")),
      element("span.value", {}, percent(ratio)),
      element("span.value.total", {}, percent((total += ratio))),
    ),
  );
  show("variance", rows);
}

function cell(loading, largest, noise) {
  const strength = Math.abs(loading) / largest || 0;
  const style = `--hue: var(${loading < 0 ? "--negative" : "--positive"}); --strength: ${(100 * strength).toFixed(1)}%`;
  // Loadings under standard scaling are correlations; in other units they can have any size.
  const text = largest > 0.1 && largest < 10 ? loading.toFixed(2).replace("-0.00", "0.00") : brief(loading);
  return element(noise || strength < 0.2 ? "td.faint" : "td", { style: noise ? null : style }, text);
}

export function showLoadings({ pca }) {
  if (!pca?.axes) return show("loadings", empty(NO_AXES));
  const { names, loadings, ratios, largest, above_noise: real } = pca.axes;
  const heads = ratios.map((_, axis) => {
    return element("th", { scope: "col" }, `PC${axis + 1}`, axis >= real && element("small", {}, " noise"));
  });
  const rows = names.map((feature, row) => {
    const cells = loadings[row].map((loading, axis) => cell(loading, largest, axis >= real));
    return element(
      "tr",
      {},
      element("th", { scope: "row" }, button("link", "feature", feature, {}, name(feature))),
      cells,
    );
  });
  const head = element("thead", {}, element("tr", {}, element("th", { scope: "col" }, "Feature"), heads));
  show("loadings", element("table.heat", {}, head, element("tbody", {}, rows)));
}
