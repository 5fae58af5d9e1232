// Small pieces that several panels use.

import { element, show, visible } from "./dom.js";
import { whole } from "./format.js";

export const empty = (...text) => element("p.empty", {}, text);

/** A name wraps and is never cut, since two may differ in any one place. */
export const name = (text) => element("bdi.name", {}, text);

export const tag = (text, tone = "warn") => element("span.tag", { "data-tone": tone }, text);

export const bar = (fraction) =>
  element("span.track", {}, element("span.fill", { style: `width: ${100 * (fraction || 0)}%` }));

/** A button for one of the actions in main.js. `key` says which feature, episode, series or page it is for. */
export const button = (kind, action, key, attributes, ...children) =>
  element(`button.${kind}`, { type: "button", "data-action": action, "data-key": key, ...attributes }, children);

export const chips = (features) => features.map((feature) => button("chip", "feature", feature, {}, name(feature)));

export const detailsButton = (feature) =>
  button("more", "feature", feature, { "aria-label": `Details of ${visible(feature)}`, title: "Details" }, "›");

/** A sentence whose flags and commands are set as code, so that a line never breaks inside one. */
export const prose = (text) =>
  text.split(/(`[^`]+`|--[a-z][a-z-]*)/).map((part, index) => {
    return index % 2 ? element("code", {}, part.replaceAll("`", "")) : part;
  });

/** Terms with their values. Entries that are not pairs, such as false, are left out. */
export function pairs(entries) {
  const pair = ([term, ...value]) => element("div", {}, element("dt", {}, term), element("dd", {}, value));
  return element("dl", {}, entries.filter(Array.isArray).map(pair));
}

/** The items whose text holds every word of a search, in any case. */
export function matching(items, search, textOf) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return words.length
    ? items.filter((item) => words.every((word) => textOf(item).toLowerCase().includes(word)))
    : items;
}

/** One page of the items, the nearest to the one wanted. It draws the pager of this name too. */
export function paged(pager, items, wanted, size) {
  const last = Math.max(0, Math.ceil(items.length / size) - 1);
  const page = Math.max(0, Math.min(Math.trunc(wanted) || 0, last));
  const shown = items.slice(page * size, (page + 1) * size);
  const range = `${whole(page * size + 1)}–${whole(page * size + shown.length)} of ${whole(items.length)}`;
  // Not `disabled`, which would drop the keyboard's place on the last page.
  const turn = (label, to) =>
    button("turn", pager, label, { value: Math.min(to, last), "aria-disabled": to < 0 || to > last }, label);
  const turns = last > 0 && [turn("Previous", page - 1), turn("Next", page + 1)];
  show(pager, element("span", {}, items.length ? range : ""), turns);
  return shown;
}
