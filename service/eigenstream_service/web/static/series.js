// Under --by: the table of series, worst first, and each one's own ranking.

import { choice } from "./address.js";
import { byId, element, show } from "./dom.js";
import { relatedEpisodes } from "./episodes.js";
import { clock, count, listed, percent, reading, score, whole } from "./format.js";
import { bar, button, empty, matching, name, paged, pairs, tag } from "./parts.js";
import { lookUp } from "./source.js";

const PAGE_ROWS = 8;
const UNRANKED = {
  warming_up: "This series has too few records to rank its features.",
  no_structure: "In this series, no features move together more than noise would.",
};

/** Episodes are published at once, and a series' own message only now and then. */
function alarmsOf({ episodes }) {
  const open = episodes.filter(({ outcome }) => outcome === "open");
  return episodes.length
    ? new Map(open.map(({ key, features, kinds }) => [key, features.length ? features : kinds]))
    : null;
}

export function showSeries(view) {
  byId("series-card").hidden = !view.series.length;
  const alarms = alarmsOf(view);
  const drifting = ([key, , , alarm, , features]) => (alarms ? alarms.get(key) : alarm && features);
  const found = matching(view.series, choice("series-search") ?? "", ([key]) => key);
  const worstFirst = [...found.filter(drifting), ...found.filter((each) => !drifting(each))];
  const rows = paged("series-page", worstFirst, choice("series-page"), PAGE_ROWS).map((each) => {
    const [key, records, , , ratio, , leader] = each;
    const features = drifting(each);
    const cells = [
      element("span.label", {}, name(key), features ? tag("drift", "bad") : null),
      element("span.subject", {}, features ? listed(features, 1) : (leader ?? "–")),
      element("span.value", {}, count(records)),
      element("span.value", {}, ratio == null ? "–" : score(ratio)),
    ];
    return element("li", {}, button("row.series", "series", key, {}, cells));
  });
  show("series", rows.length ? rows : element("li", {}, empty("No series matches")));
}

export function seriesDetails(view, key) {
  const title = ["Series ", name(key)];
  const episodes = relatedEpisodes(
    view,
    view.episodes.filter((episode) => episode.key === key),
  );
  const found = view.series.find(([each]) => each === key);
  if (!found) return [title, empty("This series has no result. It may have expired."), episodes];
  const [, records, lastSeen, , ratio] = found;
  const detail = lookUp(view.series_details, key);
  const facts = pairs([
    ["Records", whole(records)],
    view.source.timed && lastSeen != null && ["Last record", clock(lastSeen)],
    ["Drift score", ratio == null ? "no baseline" : `${score(ratio)}, limit 1`],
  ]);
  return [title, facts, episodes, element("h3", {}, "Its own ranking"), detail ? ranking(detail) : empty("Loading")];
}

function ranking({ status, features, shares, means, n_features: total }) {
  const ranked = status === "ok";
  const rows = features.map((feature, index) => {
    const cells = [
      element("span.place", {}, ranked && whole(index + 1)),
      element("span.label", {}, name(feature)),
      element("span.value.total", {}, means[index] != null && `mean ${reading(means[index])}`),
      ranked && [bar(shares[index] / shares[0]), element("span.value", {}, percent(shares[index], shares[0]))],
    ];
    return element("li", {}, button("row.own", "feature", feature, {}, cells));
  });
  const more = total > rows.length && empty(`and ${whole(total - rows.length)} more`);
  return [!ranked && empty(UNRANKED[status]), element("ol.bars", {}, rows), more];
}
