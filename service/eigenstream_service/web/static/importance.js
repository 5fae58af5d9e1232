// The ranking, its history and the selected features.

import { choice, choices } from "./address.js";
import { Chart } from "./charts.js";
import { byId, element, show } from "./dom.js";
import { clock, counted, percent, tickPercent, whole } from "./format.js";
import { bar, button, detailsButton, empty, matching, name, paged, tag } from "./parts.js";
import { lookUp } from "./source.js";
import { bandsOf } from "./timeline.js";

export const MAX_LINES = 8;
const PAGE_ROWS = 15;
const LISTED = 12;
const PALETTE = Array.from({ length: MAX_LINES }, (_, index) => `--series-${index + 1}`);

let colours = new Map();
let showLegend = () => {};
const chart = new Chart(byId("history-chart"), PALETTE, { tick: tickPercent, onPoint: () => showLegend() });

/** A feature keeps its colour for as long as it stays on the chart. */
function assignColours(features) {
  const kept = new Map([...colours].filter(([feature]) => features.includes(feature)));
  const free = PALETTE.filter((colour) => ![...kept.values()].includes(colour));
  colours = new Map(features.map((feature) => [feature, kept.get(feature) ?? free.shift()]));
}

/** A button that puts a feature on the chart or takes it off. A file has no history, so there it opens the details. */
function pickButton(kind, view, feature, ...children) {
  if (view.state === "file") return button(kind, "feature", feature, {}, children);
  const style = colours.has(feature) ? `--tint: var(${colours.get(feature)})` : null;
  return button(kind, "chart", feature, { style, "aria-pressed": choices("chart").includes(feature) }, children);
}

export function showImportance(view) {
  const { rankings, features } = view.importance;
  const index = choice("rank") === "together" ? rankings.length - 1 : 0;
  const ranking = { ...rankings[index], features: rankings[index].features ?? features };
  ranking.largest = ranking.shares.reduce((most, share) => Math.max(most, share), 0);
  showChoiceOfRanking(view, index);
  if (view.state !== "file") showHistory(view, view.histories[index], ranking);
  showRanking(view, ranking);
  showSelection(view.importance, ranking);
}

function showChoiceOfRanking({ importance: { rankings, target }, series }, chosen) {
  const tab = (ranking, index) => {
    const label = ranking.target ? ["Predicts ", name(ranking.target)] : "Moves together";
    return button("tab", "rank", ranking.target ? "target" : "together", { "aria-pressed": index === chosen }, label);
  };
  show("rankings", rankings.length > 1 && rankings.map(tab));
  const fit = target && `Each feature's part in a prediction with R² ${target.r2.toFixed(2)}`;
  const together = series.length ? "What moves together within a series" : "Each feature's part in what moves together";
  show("ranking-caption", rankings[chosen].target ? fit : together);
}

function showRanking(view, { features, shares, meaningful, largest }) {
  const order = [...features.keys()].sort((a, b) => shares[b] - shares[a]).map((column, place) => ({ column, place }));
  const found = matching(order, choice("search") ?? "", ({ column }) => features[column]);
  const shown = paged("page", found, choice("page"), PAGE_ROWS);
  // The row that has the keyboard stays in the list, even if its rank has left the page.
  const held = byId("ranking").contains(document.activeElement) && document.activeElement.dataset.key;
  const strayed = held && found.find(({ column }) => features[column] === held);
  const rows = [...new Set([...shown, strayed || []].flat())].map(({ column, place }) => {
    const [feature, share] = [features[column], shares[column]];
    const cells = [
      element("span.place", {}, meaningful && whole(place + 1)),
      element("span.label", {}, name(feature), tagsOf(view, feature)),
      bar(meaningful && share / largest),
      element("span.value", {}, meaningful ? percent(share, largest) : "–"),
    ];
    return element("li", {}, pickButton("row", view, feature, cells), view.state !== "file" && detailsButton(feature));
  });
  show(
    "ranking",
    rows.length ? rows : element("li", {}, empty(features.length ? "No feature matches" : "No features")),
  );
}

function tagsOf({ importance: result, alarm }, feature) {
  const [missing, spikes] = [result.missing[result.features.indexOf(feature)], lookUp(result.spikes, feature)];
  return [
    alarm?.features.includes(feature) && tag("drift", "bad"),
    lookUp(result.copies, feature) && tag("copy", "plain"),
    missing >= 0.005 && tag(`${whole(100 * missing)}% missing`),
    spikes && tag(counted(spikes, "spike")),
  ];
}

/** A line arrives as float32 in Base64, with NaN for a gap. */
function decode(text) {
  const { buffer } = Uint8Array.from(atob(text), (char) => char.charCodeAt(0));
  return [...new Float32Array(buffer)].map((share) => (Number.isNaN(share) ? null : share));
}

function showHistory(view, { times, notable, lines }, { largest }) {
  const picked = choices("chart").slice(-MAX_LINES);
  const charted = (picked.length ? picked : notable).filter((feature) => lookUp(lines, feature));
  const shares = new Map(charted.map((feature) => [feature, decode(lookUp(lines, feature))]));
  assignColours(charted);
  const automatic = "The leaders, and any that fell far. Pick features to compare them";
  const caption = picked.length ? "The features you picked" : charted.length ? automatic : "No ranking to follow";
  byId("clear").hidden = !picked.length;

  showLegend = () => {
    const at = chart.pointed != null && chart.pointed < times.length ? chart.pointed : null;
    show("history-caption", at == null ? caption : `At ${clock(times[at])}`);
    const keys = charted.map((feature) => {
      const share = shares.get(feature).at(at ?? -1);
      const value = element("span.value", {}, share == null ? "–" : percent(share, largest));
      return pickButton("key", view, feature, name(feature), value);
    });
    show("legend", keys);
  };
  showLegend();

  // One line per colour, so that the chart need not be rebuilt when the features on it change.
  const byColour = new Map(charted.map((feature) => [colours.get(feature), shares.get(feature)]));
  chart.draw([times, ...PALETTE.map((colour) => byColour.get(colour) ?? times.map(() => null))], bandsOf(view));
}

function showSelection({ copies }, { target, selected, running, enough, verdict }) {
  show("verdict", verdict ?? "There is nothing to choose by until there is a ranking");
  const chip = (feature, index) => {
    const kept =
      running[index] != null && (target ? running[index].toFixed(2) : `${Math.floor(100 * running[index] + 1e-6)}%`);
    const total = kept && element("span.total", { title: "With those before it" }, kept);
    return button("chip", "feature", feature, {}, name(feature), total);
  };
  const kept = verdict ? selected.slice(0, enough) : [];
  show("selected", kept.slice(0, 100).map(chip), kept.length > 100 && `and ${whole(kept.length - 100)} more`);
  const copy = ([feature, [words]]) =>
    element("li", {}, button("link", "feature", feature, {}, name(feature)), " ", words);
  const more = copies.length > LISTED && element("li", {}, `and ${whole(copies.length - LISTED)} more, in the CSV`);
  show("copies", copies.slice(0, LISTED).map(copy), more);
}
