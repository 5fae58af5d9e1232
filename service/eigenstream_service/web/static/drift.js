// The drift score over time, with the episodes behind it.

import { Chart } from "./charts.js";
import { byId, element, show } from "./dom.js";
import { brief, counted, score } from "./format.js";
import { chips, prose } from "./parts.js";
import { bandsOf, periodOf, rulerOf, spanOf } from "./timeline.js";

const NAMED = 6;

let showCaption = () => {};
const chart = new Chart(byId("drift-chart"), ["--accent"], {
  tick: brief,
  limit: 1,
  filled: true,
  onPoint: () => showCaption(),
});

export function showDrift(view) {
  const [places, scores] = view.scores;
  byId("drift-chart").hidden = !places.length;
  showCaption = () => show("drift-caption", places.length ? caption(view) : prose(NO_BASELINE));
  if (places.length) chart.draw([places, scores], bandsOf(view), rulerOf(view));
  showCaption();
  showFeatures(view);
}

const NO_BASELINE = "No baseline to compare with: there are too few records, or --drift is off";

function caption(view) {
  const [place, value] = view.scores.map((column) => column[chart.pointed]);
  if (place === undefined)
    return "How far the records are from their baseline. The limit is 1, and episodes are shaded";
  const inside = view.episodes.map((each) => spanOf(view, each)).filter(([from, to]) => from <= place && place <= to);
  const during = inside.length ? `, during ${counted(inside.length, "episode")}` : "";
  return `At ${rulerOf(view).place(place)}: score ${score(value)}${during}`;
}

function showFeatures(view) {
  const [drift, [last]] = [view.pca?.drift, view.episodes];
  const named = (lead, features) => {
    const more = features.length > NAMED && element("span", {}, `and ${features.length - NAMED} more`);
    show("drifting", element("span.lead", {}, lead), chips(features.slice(0, NAMED)), more);
  };
  if (view.alarm) named("Drifting, worst first", view.alarm.features);
  else if (last) named(`Last episode: ${periodOf(view, last)}`, last.features);
  else if (drift?.score > 1) named("Over the limit", drift.features);
  else show("drifting", drift && "No episodes");
}
