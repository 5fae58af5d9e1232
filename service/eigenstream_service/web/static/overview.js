// The state of the stream: the header, the notices, the tiles, and what the result leaves out.

import { Chart } from "./charts.js";
import { byId, element, show } from "./dom.js";
import { brief, count, counted, listed, score, whole } from "./format.js";
import { button, empty, name, pairs, prose, tag } from "./parts.js";
import { placeOf } from "./timeline.js";

const rateChart = new Chart(byId("rate-chart"), ["--accent"], { filled: true });
const lagChart = new Chart(byId("lag-chart"), ["--accent"], { filled: true });

export function showState({ source, state, age, importance }, mode) {
  const shown = mode.startsWith("paus") ? mode : state;
  document.body.dataset.state = shown;
  show("topic", source?.name);
  show("state", shown === "empty" ? "No usable records" : shown[0].toUpperCase() + shown.slice(1));
  const ages = { idle: `no new records, last result ${age} ago`, stale: `last result ${age} ago` };
  show("age", importance && ages[shown]);
}

export function showNotices({ notices }) {
  const box = ({ kind, title, meaning, advice }) =>
    element(
      "div.notice",
      { "data-kind": kind },
      element("h2", {}, title),
      element("p", {}, meaning, " ", prose(advice)),
    );
  show("notices", notices.map(box));
}

/** This is a live region, so it holds nothing that changes while the alarm stays the same. */
export function showAlarm(view) {
  const { alarm, episodes } = view;
  if (!alarm) return show("alarm");
  const open = episodes.filter(({ outcome }) => outcome === "open");
  const since = open.length
    ? placeOf(view, open.at(-1), "started")
    : placeOf(view, { started: alarm.since }, "started");
  const where = alarm.n_keys ? ` in ${listed(alarm.keys, 3, alarm.n_keys)}` : "";
  const what = element("p", {}, listed(alarm.features, 6));
  const more = open.length > 0 && button("plain", "episode", open[0].id, {}, "What changed");
  const text = element("div", {}, element("h2", {}, `Drift alarm${where} since ${since}`), what);
  show("alarm", element("div.notice", { "data-kind": "alarm" }, text, more));
}

function tile(id, label, value, detail, tone = null) {
  const figure = element("p.figure", { "data-tone": tone }, value);
  show(id, element("h2", {}, label), figure, element("p", {}, detail));
}

export function showTiles(view) {
  const { importance: result, flow } = view;
  const weighted = Math.round(result.effective_records) !== result.records;
  const effective = weighted ? `${count(result.effective_records)} effective` : "all count equally";
  tile(
    "records",
    "Records",
    count(result.records),
    result.filtered ? `${count(result.filtered)} filtered out` : effective,
  );

  const sketch = `sketch error ≤ ${brief(result.error_bound)}`;
  tile("features", "Features", whole(result.features.length), result.error_bound ? sketch : "lossless sketch");

  const refused = result.dead_letters.reduce((sum, [, number]) => sum + number, 0);
  const commonest = refused ? `most: ${reason(result.dead_letters[0][0])}` : "none refused";
  tile("refused", flow ? "Dead letters" : "Refused", count(refused), commonest);
  tile("drift-tile", "Drift", ...driftVerdict(view));
  if (!flow) return;

  tile("rate", "Throughput", flow.rate == null ? "–" : brief(flow.rate), "records a second");
  tile("lag", "Lag", flow.lag == null ? "–" : count(flow.lag), "messages waiting");
  rateChart.draw(flow.rates);
  lagChart.draw(flow.lags);
}

function driftVerdict({ alarm, pca, episodes, state }) {
  const drift = pca?.drift;
  if (state === "file" && episodes.length)
    return [whole(episodes.length), episodes.length > 1 ? "episodes" : "episode", "bad"];
  const open = episodes.filter(({ outcome }) => outcome === "open").length;
  if (alarm) return ["Alarm", open ? counted(open, "open episode") : `score ${score(drift.score)}, limit 1`, "bad"];
  if (!drift) return ["–", "no baseline"];
  const detail = `score ${score(drift.score)}, limit 1`;
  return drift.score > 1 ? ["Over limit", detail, "warn"] : ["Steady", detail, "good"];
}

const reason = (label) => label.replaceAll("_", " ");

export function showOmissions({ importance: result, source, flow }) {
  const topic = source.dead_letter_topic;
  const kept = topic ? ["Sent to ", element("code", {}, topic)] : "Counted, but not kept";
  const refused = result.dead_letters.map(([label, number]) => [reason(label), whole(number)]);
  show("dead-letters-title", flow ? "Dead letters" : "Refused records");
  show("dead-letters", refused.length ? [element("p", {}, kept), pairs(refused)] : empty("Nothing has been refused."));

  const field = (text) => button("link", "feature", text, {}, name(text));
  const roles = result.roles.map(([text, { role, reason }]) => [field(text), reason, " ", tag(role, "plain")]);
  const markers = result.markers.map(([text, { value, count }]) => {
    return [field(text), `${value} means no reading, ${counted(count, "time")} `, tag("marker")];
  });
  const plain = result.features.length ? "Every field is a measurement." : "No field has been read as a measurement.";
  const more = result.unlisted > 0 && empty(`and ${whole(result.unlisted)} more that are ignored`);
  const lead = element("p", {}, "Those that are not plain measurements, and why");
  show("ignored", roles.length + markers.length ? [lead, pairs([...roles, ...markers]), more] : empty(plain));

  const items = result.warnings.map((warning) => element("li", {}, prose(warning)));
  show("warnings", items.length ? element("ul.warnings", {}, items) : empty("No warnings."));
}
