// The state of the stream: the header, the notices, the tiles, and what the result leaves out.

import { Chart } from "./charts.js";
import { byId, element, show } from "./dom.js";
import { brief, count, whole } from "./format.js";
import { empty, featureName, prose } from "./parts.js";

const rateChart = new Chart(byId("rate-chart"), { filled: true });
const lagChart = new Chart(byId("lag-chart"), { filled: true });

export function showState(state, detail) {
  document.body.dataset.state = state;
  show("state", state[0].toUpperCase() + state.slice(1));
  show("age", detail);
}

export function showNotices(notices) {
  const boxes = notices.map(({ kind, title, meaning, advice }) =>
    element(
      "div.notice",
      { "data-kind": kind },
      element("h2", {}, title),
      element("p", {}, meaning, " ", prose(advice)),
    ),
  );
  show("notices", boxes);
}

function tile(id, label, value, detail, tone = null) {
  const figure = element("p.figure", { "data-tone": tone }, value);
  show(id, element("h2", {}, label), figure, element("p", { title: detail }, detail));
}

export function showTiles({ result, flow, drift }) {
  const weighted = Math.round(result.effective_records) !== result.records;
  const effective = weighted ? `${count(result.effective_records)} effective` : "all count equally";
  tile("records", "Records", count(result.records), effective);

  const sketch = `sketch error ≤ ${brief(result.error_bound)}`;
  tile("features", "Features", whole(result.n_features), result.error_bound ? sketch : "lossless sketch");

  tile("rate", "Throughput", flow.rate == null ? "–" : brief(flow.rate), "records a second");
  tile("lag", "Lag", flow.lag == null ? "–" : count(flow.lag), "messages waiting");
  rateChart.draw(flow.rates, ["--accent"]);
  lagChart.draw(flow.lags, ["--accent"]);

  const refused = result.dead_letters.reduce((sum, [, number]) => sum + number, 0);
  const commonest = refused ? `most: ${reason(result.dead_letters[0][0])}` : "none refused";
  tile("refused", "Dead letters", count(refused), commonest);

  if (!drift) tile("drift-tile", "Drift", "–", "no baseline yet");
  else tile("drift-tile", "Drift", ...driftVerdict(drift));
}

function driftVerdict({ alarm, score }) {
  const detail = `score ${brief(score)}, limit 1`;
  if (alarm) return ["Alarm", detail, "bad"];
  return score > 1 ? ["Over limit", detail, "warn"] : ["Steady", detail, "good"];
}

const reason = (label) => label.replaceAll("_", " ");

function pairs(entries) {
  const rows = entries.map(([term, value]) => element("div", {}, element("dt", {}, term), element("dd", {}, value)));
  // A list that scrolls must be reachable by keyboard.
  return element("dl", { tabindex: rows.length > 6 ? 0 : null }, rows);
}

export function showOmissions({ result, dead_letter_topic: topic }) {
  const refused = result.dead_letters.filter(([, number]) => number);
  if (!refused.length) show("dead-letters", empty("No message has been refused."));
  else {
    const where = element("p", {}, "By default, copied to ", element("code", {}, topic));
    show("dead-letters", where, pairs(refused.map(([label, number]) => [reason(label), whole(number)])));
  }

  if (!result.ignored.length) show("ignored", empty("Every field counts as a feature."));
  else {
    const how = element("p", {}, "Left out of both results");
    show("ignored", how, pairs(result.ignored.map(([name, why]) => [featureName(name), why])));
  }

  const items = result.warnings.map((warning) => element("li", {}, warning));
  show("warnings", items.length ? element("ul.warnings", {}, items) : empty("Nothing limits this result."));
}
