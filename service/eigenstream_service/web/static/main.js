// Keep the view current while the page is visible and not paused, and answer the user's input.

import { choice, choices, choose } from "./address.js";
import { showLoadings, showVariance } from "./axes.js";
import { DETAILS, showDetails } from "./details.js";
import { byId, show, visible } from "./dom.js";
import { showDrift } from "./drift.js";
import { showEpisodes } from "./episodes.js";
import { MAX_LINES, showImportance } from "./importance.js";
import { showAlarm, showNotices, showOmissions, showState, showTiles } from "./overview.js";
import { showSeries } from "./series.js";
import { fetchChanges, savedView } from "./source.js";

const REFRESH_MS = 1000;
// The view of a very wide stream is refreshed less often, to stay near 1 MB/s.
const BYTES_PER_MS = 1000;
const UNREACHABLE = {
  kind: "disconnected",
  title: "Disconnected from the service",
  meaning: "This replica does not answer, so what is shown may be old.",
  advice: "Check that it is running, or open another replica. This page keeps trying.",
};
const SEARCHES = { search: "page", "series-search": "series-page" };

let view = savedView ?? { state: "connecting", notices: [] };
// "pausing" lasts while the whole view is fetched. After that a paused page asks for nothing.
let mode = savedView ? "saved" : "live";
let timer = null;
let latestRequest = 0;

async function refresh() {
  clearTimeout(timer);
  const request = ++latestRequest;
  const answer = await fetchChanges(view, mode === "pausing");
  if (request !== latestRequest) return;
  view = { ...view, ...(answer?.changes ?? { state: "disconnected", notices: [UNREACHABLE] }) };
  if (mode === "pausing" && view.state !== "connecting") mode = "paused";
  const wait = Math.max(REFRESH_MS, (answer?.bytes ?? 0) / BYTES_PER_MS);
  if (mode !== "paused" && !document.hidden) timer = setTimeout(refresh, wait);
  draw();
}

function draw() {
  document.title = `${view.alarm ? "Drift alarm · " : ""}${visible(view.source?.name ?? "")} · eigenstream`;
  for (const id of Object.keys(SEARCHES)) byId(id).value = choice(id) ?? "";
  show("pause", mode === "live" ? "Pause" : "Resume");
  showState(view, mode);
  showNotices(view);
  showAlarm(view);
  byId("panels").hidden = byId("downloads").hidden = !view.importance;
  if (!view.importance) return;
  const panels = [showTiles, showImportance, showDrift, showSeries, showEpisodes, showVariance, showLoadings];
  for (const panel of [...panels, showOmissions, showDetails]) panel(view);
}

/** Draw what the reader chose at once, and fetch any line or detail that it needs. */
function update() {
  draw();
  if (mode === "live") refresh();
}

const NO_DETAILS = Object.fromEntries(DETAILS.map((kind) => [kind, null]));
const turnPage =
  (pager) =>
  (_, { value }) =>
    choose({ [pager]: value > 0 ? value : null });
const openDetails = (kind) => (key) => choose({ ...NO_DETAILS, [kind]: key }, true);

// By the `data-action` of a button. Each gets the button's `data-key`, and the button.
const ACTIONS = {
  ...Object.fromEntries(DETAILS.map((kind) => [kind, openDetails(kind)])),
  ...Object.fromEntries(["page", "series-page", "episode-page"].map((pager) => [pager, turnPage(pager)])),
  close: () => choose(NO_DETAILS),
  clear: () => choose({ chart: null }),
  rank: (by) => choose({ rank: by === "together" ? by : null, page: null }),
  chart(feature) {
    const others = choices("chart").filter((other) => other !== feature);
    choose({ chart: choices("chart").includes(feature) ? others : [...others, feature].slice(-MAX_LINES) });
  },
  pause() {
    mode = mode === "live" ? "pausing" : "live";
    if (mode === "pausing") refresh();
  },
};

function act(action, ...values) {
  ACTIONS[action](...values);
  update();
}

/** A page that stands still saves the files that it holds, not the service's newest. */
function saveHeldFile(event) {
  const file = event.target.closest("a")?.dataset.file;
  if (!file || mode === "live" || !view.files) return;
  event.preventDefault();
  if (!view.files[file]) return;
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([view.files[file]]));
  link.download = `${view.source.prefix}.${file}`;
  link.click();
  URL.revokeObjectURL(link.href);
}

document.addEventListener("click", ({ target }) => {
  if (!target.closest("summary")) byId("downloads").open = false;
  const button = target.closest("[data-action]");
  if (button) act(button.dataset.action, button.dataset.key, button);
  // A click on the backdrop arrives at the dialog itself.
  else if (target === byId("details")) act("close");
});

for (const [id, pager] of Object.entries(SEARCHES)) {
  byId(id).addEventListener("input", ({ target }) => {
    choose({ [id]: target.value || null, [pager]: null });
    draw();
  });
}

byId("details").addEventListener("cancel", () => act("close"));
byId("downloads").addEventListener("click", saveHeldFile);
addEventListener("hashchange", update);
document.addEventListener("visibilitychange", () => !document.hidden && mode !== "paused" && !savedView && refresh());

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") byId("downloads").open = false;
  if (event.key === "/" && !event.target.matches("input") && !(event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    byId("search").select();
    byId("search").focus();
  }
  // Up and down move along a list, and down leads into it from its search box.
  const stops = [...(event.target.closest(".card")?.querySelectorAll("input, button.row") ?? [])];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !stops.includes(event.target)) return;
  event.preventDefault();
  stops[stops.indexOf(event.target) + step]?.focus();
});

update();
