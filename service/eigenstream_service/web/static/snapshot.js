// What the PCA snapshots hold: explained variance, loadings and drift.

import { Chart } from "./charts.js";
import { byId, element, show } from "./dom.js";
import { brief, clock, counted, percent } from "./format.js";
import { bar, chips, empty, featureName } from "./parts.js";

const NO_SNAPSHOT = "Waiting for the first PCA snapshot";
const DRIFT_NAMES = 8;

const driftChart = new Chart(byId("drift-chart"), { tick: brief, limit: 1, filled: true });

export function showVariance({ pca, result }) {
  const ratios = pca?.ratios ?? [];
  const cut = pca && pca.n_axes > ratios.length ? `The first ${ratios.length} of ${pca.n_axes} axes` : "Each axis";
  const used = result.status === "ok" ? `. Importance uses ${counted(result.n_components, "direction")}` : "";
  show("variance-caption", pca ? `${cut}, and the running total${used}` : NO_SNAPSHOT);
  let total = 0;
  const rows = ratios.map((ratio, index) =>
    element(
      "li.row",
      {},
      element("span.place", {}, `PC${index + 1}`),
      bar(ratio / ratios[0]),
      element("span.value", {}, percent(ratio)),
      element("span.value.total", {}, percent((total += ratio))),
    ),
  );
  show("variance", rows);
}

function cell(loading, largest) {
  const strength = Math.abs(loading) / largest || 0;
  const style = `--hue: var(${loading < 0 ? "--negative" : "--positive"}); --strength: ${(100 * strength).toFixed(1)}%`;
  // Loadings under standard scaling are correlations; in other units they can have any size.
  const text = largest > 0.1 && largest < 10 ? loading.toFixed(2) : brief(loading);
  const weight = strength > 0.72 ? ".strong" : strength < 0.2 ? ".faint" : "";
  return element(`td${weight}`, { style, title: text }, element("span", {}, text));
}

export function showLoadings({ pca }) {
  if (!pca?.names.length) return show("loadings", empty(pca ? "No feature matches" : NO_SNAPSHOT));
  const heads = pca.ratios.map((_, index) => element("th", { scope: "col" }, element("span", {}, "PC"), `${index + 1}`));
  const rows = pca.names.map((name, index) => {
    const cells = pca.loadings[index].map((loading) => cell(loading, pca.largest));
    return element("tr", {}, element("th", { scope: "row" }, featureName(name)), cells);
  });
  const head = element("thead", {}, element("tr", {}, element("th", { scope: "col" }, "Feature"), heads));
  show("loadings", element("table.heat", {}, head, element("tbody", {}, rows)));
}

export function showDrift({ drift }, picked) {
  byId("drift-card").classList.toggle("alarm", Boolean(drift?.alarm));
  byId("drift-chart").hidden = !drift;
  if (!drift) {
    show("drift-caption", "No baseline yet: that takes 512 records and two snapshots");
    return show("drifting");
  }
  show("drift-caption", `The last ${counted(drift.records, "record")} against the baseline. Two windows over 1 raise the alarm`);
  driftChart.draw(drift.scores, [drift.alarm ? "--bad" : "--accent"]);

  const named = (lead, names) => {
    const more = names.length > DRIFT_NAMES && element("span", {}, "and more");
    show("drifting", element("span.lead", {}, lead), chips(names.slice(0, DRIFT_NAMES), picked), more);
  };
  if (drift.alarm) named("Responsible, worst first", drift.features);
  else if (drift.score > 1) named("Over the limit once", drift.features);
  else if (drift.last_alarm) named(`Last alarm at ${clock(drift.last_alarm.time)}`, drift.last_alarm.features);
  else show("drifting", element("span", {}, "Every feature is within its limit"));
}
