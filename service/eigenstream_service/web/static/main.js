// Ask the service for the view once a second while the page is visible, and answer the user's input.

import { byId, show } from "./dom.js";
import { MAX_LINES, showImportance } from "./importance.js";
import { showNotices, showOmissions, showState, showTiles } from "./overview.js";
import { showDrift, showLoadings, showVariance } from "./snapshot.js";

const REFRESH_MS = 1000;
const TIMEOUT_MS = 8000;
const UNREACHABLE = {
  kind: "disconnected",
  title: "Disconnected from the service",
  meaning: "This replica does not answer, so what is shown may be old.",
  advice: "Check that it is running, or open another replica. This page keeps trying.",
};

const search = byId("search");
let page = 0;
let picked = [];
let paused = false;
let timer = null;
let latestRequest = 0;

async function fetchView() {
  const query = new URLSearchParams([["search", search.value], ["page", page], ...picked.map((n) => ["chart", n])]);
  try {
    const response = await fetch(`view?${query}`, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}

async function refresh() {
  clearTimeout(timer);
  const request = ++latestRequest;
  const view = await fetchView();
  if (request !== latestRequest) return;
  if (!paused && !document.hidden) timer = setTimeout(refresh, REFRESH_MS);
  if (view) return draw(view);
  showState("disconnected", "");
  showNotices([UNREACHABLE]);
}

function draw(view) {
  document.title = `${view.drift?.alarm ? "Drift alarm · " : ""}${view.topic} · eigenstream`;
  show("topic", view.topic);
  const age = view.result && view.state !== "live" ? `last result ${view.result.age} ago` : "";
  if (paused) showState("paused", "");
  else showState(view.state, view.state === "idle" ? `no new records, ${age}` : age);
  showNotices(view.notices);
  byId("panels").hidden = !view.result;
  byId("downloads").hidden = !view.result;
  if (!view.result) return;
  page = view.ranking.page;
  showTiles(view);
  showImportance(view, picked);
  showDrift(view, picked);
  showVariance(view);
  showLoadings(view);
  showOmissions(view);
}

function on(target, type, change) {
  target.addEventListener(type, (event) => change(event) !== false && refresh());
}

on(search, "input", () => (page = 0));
on(byId("previous"), "click", () => page--);
on(byId("next"), "click", () => page++);
on(byId("clear"), "click", () => (picked = []));
on(document, "visibilitychange", () => !document.hidden && !paused);

on(byId("panels"), "click", ({ target }) => {
  const name = target.closest("[data-feature]")?.dataset.feature;
  if (name === undefined) return false;
  picked = picked.includes(name) ? picked.filter((other) => other !== name) : [...picked, name].slice(-MAX_LINES);
});

on(byId("pause"), "click", () => {
  paused = !paused;
  show("pause", paused ? "Resume" : "Pause");
});

document.addEventListener("click", ({ target }) => {
  if (!target.closest("summary")) byId("downloads").open = false;
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") byId("downloads").open = false;
  if (event.key === "/" && event.target !== search && !(event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    search.select();
    search.focus();
  }
});

// Up and down move along the ranking, and down leads into it from the search box.
byId("ranking").closest("section").addEventListener("keydown", (event) => {
  const stops = [search, ...byId("ranking").querySelectorAll("button")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !stops.includes(event.target)) return;
  event.preventDefault();
  stops[stops.indexOf(event.target) + step]?.focus();
});

refresh();
