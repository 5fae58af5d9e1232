// Where an episode lies: in time on a topic, and in rows in a file.

import { clock, duration, whole } from "./format.js";
import { ROWS, TIME } from "./rulers.js";

// In the order of an episode's `rows`.
const EVENTS = ["started", "ended", "alarmed"];

export const rulerOf = ({ state }) => (state === "file" ? ROWS : TIME);

/** An episode's [from, to] on the view's ruler. An open one has no end. */
export const spanOf = ({ state }, { started, ended, rows }) =>
  state === "file" ? rows.slice(0, 2) : [started, ended ?? Infinity];

export const bandsOf = (view) => view.episodes.map((episode) => spanOf(view, episode));

/** When it "started", "ended" or "alarmed", in words. */
export function placeOf({ source }, episode, event) {
  return source.timed ? clock(episode[event]) : `row ${whole(episode.rows[EVENTS.indexOf(event)])}`;
}

export function periodOf(view, episode) {
  const { started, ended } = episode;
  const start = placeOf(view, episode, "started");
  if (ended == null) return `since ${start}`;
  return `${start} to ${placeOf(view, episode, "ended")}${view.source.timed ? `, ${duration(ended - started)}` : ""}`;
}
