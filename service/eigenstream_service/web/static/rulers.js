// What runs along the bottom of a chart: time for a topic, and rows for a file.

import { clock, day, timeOfDay, whole } from "./format.js";

const [MINUTE, HOUR, DAY] = [60, 3600, 86400];
const times = (unit, ...counts) => counts.map((count) => unit * count);

// Each step is at most twice the one before, so ticks are never further apart than twice the least spacing.
const ROUND = Array.from({ length: 12 }, (_, power) => times(10 ** power, 1, 2, 4, 5)).flat();
const CLOCK = [
  ...times(1, 1, 2, 3, 5, 10, 15, 30),
  ...times(MINUTE, 1, 2, 3, 5, 10, 15, 30),
  ...times(HOUR, 1, 2, 3, 6, 12),
  ...times(DAY, ...ROUND),
];
const LABEL_PIXELS = 96;

/** Round places from `first` to `last`: at least two, however few the pixels. */
function ticks(steps, first, last, pixels) {
  const least = (last - first) / Math.max(4, pixels / LABEL_PIXELS);
  const step = steps.find((each) => each >= least) ?? least;
  const start = Math.ceil(first / step) * step;
  return Array.from({ length: Math.floor((last - start) / step) + 1 }, (_, index) => start + index * step);
}

/** `extent` widens a span that is too short to label, as that of a single result. */
export const TIME = {
  extent: (first, last) => [Math.min(first, last - 10), last],
  ticks: (...range) => ticks(CLOCK, ...range),
  labels: (places) =>
    places.map((place, index) => {
      const time = places.every((each) => each % MINUTE === 0) ? timeOfDay(place).slice(0, -3) : timeOfDay(place);
      return index && day(place) === day(places[index - 1]) ? time : `${time}\n${day(place)}`.trim();
    }),
  place: clock,
};

export const ROWS = {
  extent: (_, last) => [0, Math.max(last, 4)],
  ticks: (...range) => ticks(ROUND, ...range),
  labels: (places) => places.map((place) => whole(place)),
  place: (row) => `row ${whole(row)}`,
};
