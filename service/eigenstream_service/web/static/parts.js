// Small pieces that several panels use.

import { element } from "./dom.js";

export const empty = (text) => element("p.empty", {}, text);

/** Invisible characters are spelled out: a direction override could pass one name off as another. */
export function featureName(name) {
  const visible = name.replace(/[\p{Cc}\p{Cf}]/gu, (char) => `\\u{${char.codePointAt(0).toString(16)}}`);
  return element("bdi.name", { title: visible }, visible);
}

export const bar = (fraction) =>
  element("span.track", {}, element("span.fill", { style: `width: ${100 * (fraction || 0)}%` }));

/** A button that adds a feature to the history chart, or takes it off. */
export function featureButton(kind, name, picked, attributes, ...children) {
  const own = { type: "button", "data-feature": name, "aria-pressed": picked.includes(name) };
  return element(`button.${kind}`, { ...own, ...attributes }, ...children);
}

export const chips = (names, picked) =>
  names.map((name) => featureButton("chip", name, picked, {}, featureName(name)));

/** A sentence whose flags and commands are set as code, so that a line never breaks inside one. */
export const prose = (text) =>
  text.split(/(`[^`]+`|--[a-z][a-z-]*)/).map((part, index) => {
    return index % 2 ? element("code", {}, part.replaceAll("`", "")) : part;
  });
