// The episodes: a list on one axis, and each one's details.

import { choice } from "./address.js";
import { byId, element, show } from "./dom.js";
import { listed, score, whole } from "./format.js";
import { beforeAndAfter, twoValues } from "./histogram.js";
import { button, empty, name, paged, pairs, tag } from "./parts.js";
import { lookUp } from "./source.js";
import { periodOf, placeOf, rulerOf, spanOf } from "./timeline.js";

const PAGE_ROWS = 5;
const TONES = { open: "bad", recovered: "good", accepted: "warn" };

const subject = ({ features, kinds }) => (features.length ? listed(features, 3) : kinds.join(", "));

/** A button that opens the episode. */
export function episodeRow(view, episode, ...more) {
  const { id, key, outcome } = episode;
  const where = key != null && element("strong", {}, name(key));
  const line = [tag(outcome, TONES[outcome]), where, element("span", {}, periodOf(view, episode))];
  const worst = element("span.value.total", { title: "The worst score" }, `score ${score(episode.score)}`);
  const cells = [element("span.label", {}, line), worst, element("span.subject", {}, subject(episode)), more];
  return element("li", {}, button("row.episode", "episode", id, { "data-tone": TONES[outcome] }, cells));
}

/** Some of the episodes under a heading, for a feature's or a series' details. */
export function relatedEpisodes(view, episodes) {
  const rows = episodes.slice(0, 20).map((episode) => episodeRow(view, episode));
  const more = episodes.length > rows.length && empty(`and ${whole(episodes.length - rows.length)} earlier`);
  return rows.length > 0 && [element("h3", {}, "Episodes"), element("ol.bars", {}, rows), more];
}

export function showEpisodes(view) {
  const shown = paged("episode-page", view.episodes, choice("episode-page"), PAGE_ROWS);
  if (!shown.length) {
    show("episode-axis");
    return show("episodes", element("li", {}, empty("There have been none.")));
  }
  const ruler = rulerOf(view);
  const spans = shown.map((episode) => spanOf(view, episode));
  const [first, last] = ruler.extent(...extentOf(view, spans));
  const along = (place) => 100 * Math.min(1, (place - first) / (last - first));
  const rows = shown.map((episode, index) => {
    const [from, to] = spans[index].map(along);
    const stretch = element("span.stretch", { style: `left: ${Math.min(from, 99)}%; right: ${100 - to}%` });
    return episodeRow(view, episode, element("span.track", {}, stretch));
  });
  show("episodes", rows);
  const ticks = ruler.ticks(first, last, byId("episodes").clientWidth);
  const label = (text, index) => element("span", { style: `left: ${along(ticks[index])}%` }, text);
  show("episode-axis", ruler.labels(ticks).map(label));
}

/** Episodes go by the records' own times. A backlog's lie long before the results, and get an axis to themselves. */
function extentOf({ source, scores: [places] }, spans) {
  const ends = spans.flat().filter(Number.isFinite);
  const [first, last] = [Math.min(...ends), Math.max(...ends)];
  if (source.rows) return [0, source.rows];
  if (last >= places[0]) return [Math.min(first, places[0]), Math.max(last, places.at(-1))];
  const margin = Math.max(1, (last - first) / 10);
  return [first - margin, last + margin];
}

export function episodeDetails(view, id) {
  const episode = view.episodes.find((each) => each.id === id);
  if (!episode) return ["Episode", empty("This episode is not among those that the page holds.")];
  const { key, outcome, ended, rows, offsets } = episode;
  const detail = lookUp(view.episode_details, id);
  const facts = pairs([
    key != null && ["Series", button("link", "series", key, {}, name(key))],
    ["Outcome", detail?.meaning, " ", tag(outcome, TONES[outcome])],
    ["Started", placeOf(view, episode, "started")],
    ["Found", placeOf(view, episode, "alarmed")],
    ended != null && ["Ended", placeOf(view, episode, "ended")],
    view.state === "file"
      ? ["Rows", `${whole(rows[0])} to ${whole(rows[1])}`]
      : [
          "Began at",
          listed(
            offsets.map(([partition, offset]) => `offset ${offset} of partition ${partition}`),
            3,
          ),
        ],
    ["Worst score", `${score(episode.score)}, limit 1`],
  ]);
  return [key == null ? "Episode" : ["Episode in ", name(key)], facts, detail?.changes.map(change) ?? empty("Loading")];
}

function change({ feature, subject, kind, words, histogram, before, after }) {
  const title = feature == null ? subject : button("link", "feature", feature, {}, name(feature));
  const picture = histogram ? beforeAndAfter(histogram, "Before", "After") : twoValues(before, after);
  const sentence = element("p", {}, words[0].toUpperCase() + words.slice(1));
  return element("section.change", {}, element("h3", {}, title, " ", tag(kind, "bad")), sentence, picture);
}
