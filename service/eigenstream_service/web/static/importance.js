// The ranking, its history and the selected features.

import { Chart } from "./charts.js";
import { byId, element, show } from "./dom.js";
import { clock, counted, percent, tickPercent, whole } from "./format.js";
import { bar, chips, empty, featureButton, featureName } from "./parts.js";

export const MAX_LINES = 8;
const PALETTE = Array.from({ length: MAX_LINES }, (_, index) => `--series-${index + 1}`);

let colours = new Map();
let showLegend = () => {};
let hovered = null;

const chart = new Chart(byId("history-chart"), {
  tick: tickPercent,
  onHover(index) {
    hovered = index;
    showLegend();
  },
});

/** A feature keeps its colour for as long as it stays on the chart. */
function assignColours(names) {
  const kept = new Map([...colours].filter(([name]) => names.includes(name)));
  const free = PALETTE.filter((colour) => ![...kept.values()].includes(colour));
  colours = new Map(names.map((name) => [name, kept.get(name) ?? free.shift()]));
}

const tinted = (name) => ({ style: colours.has(name) ? `--tint: var(${colours.get(name)})` : null });

export function showImportance({ result, ranking, drift }, picked) {
  assignColours(ranking.charted);
  showRanking(ranking, drift?.alarm ? drift.features : [], picked);
  showHistory(ranking, picked);
  const more = result.n_selected - result.selected.length;
  if (result.status !== "ok") show("selected", empty("There is nothing to choose by until there is a ranking."));
  else show("selected", chips(result.selected, picked), more > 0 && empty(`and ${whole(more)} more`));
}

function showRanking({ rows, first, matches, largest }, drifting, picked) {
  const items = rows.map(({ rank, name, share, missing, spikes }) => {
    const tags = [
      drifting.includes(name) && element("span.tag.bad", {}, "drift"),
      missing >= 0.005 && element("span.tag", {}, `${whole(100 * missing)}% missing`),
      spikes > 0 && element("span.tag", {}, counted(spikes, "spike")),
    ];
    const cells = [
      element("span.place", {}, whole(rank)),
      element("span.label", {}, featureName(name), tags),
      bar(share / largest),
      element("span.value", {}, percent(share, largest)),
    ];
    return element("li", {}, featureButton("row", name, picked, tinted(name), cells));
  });
  show("ranking", items);
  const last = first + rows.length;
  show("range", matches ? `${whole(first + 1)}–${whole(last)} of ${whole(matches)}` : "No feature matches");
  // Not `disabled`, which would drop the keyboard's place on the last page.
  byId("previous").ariaDisabled = first === 0;
  byId("next").ariaDisabled = last >= matches;
}

function showHistory({ charted, history, largest }, picked) {
  const [times, ...lines] = history;
  const automatic = "The leaders, and any that fell far. Pick features to compare them";
  const caption = !charted.length ? "No ranking to follow" : picked.length ? "The features you picked" : automatic;
  byId("clear").hidden = !picked.length;

  showLegend = () => {
    const at = hovered != null && hovered < times.length ? hovered : null;
    show("history-caption", at == null ? caption : `At ${clock(times[at])}`);
    const keys = charted.map((name, index) => {
      const share = lines[index].at(at ?? -1);
      const value = element("span.value", {}, share == null ? "–" : percent(share, largest));
      return featureButton("key", name, picked, tinted(name), featureName(name), value);
    });
    show("legend", keys);
  };
  showLegend();

  // One line per colour, so that the chart need not be rebuilt when the features on it change.
  const byColour = new Map(charted.map((name, index) => [colours.get(name), lines[index]]));
  chart.draw([times, ...PALETTE.map((colour) => byColour.get(colour) ?? times.map(() => null))], PALETTE);
}
