// Where the view comes from: the service, or the page itself if it was saved by `analyze --html`.

import { choices } from "./address.js";
import { byId } from "./dom.js";

// A wide stream's whole view takes a while on a slow link.
const [TIMEOUT_MS, WHOLE_TIMEOUT_MS] = [15_000, 120_000];

const saved = byId("saved-view");
export const savedView = saved && JSON.parse(saved.textContent);

/** What has changed since `view`, and its size in bytes; or null if the service does not answer. */
export async function fetchChanges(view, whole) {
  const asked = ["chart", "episode", "series"].flatMap((name) => choices(name).map((value) => [name, value]));
  const query = new URLSearchParams([...(view.versions ?? []).map((version) => ["have", version]), ...asked]);
  if (whole) query.set("whole", "");
  try {
    const response = await fetch(`view?${query}`, {
      signal: AbortSignal.timeout(whole ? WHOLE_TIMEOUT_MS : TIMEOUT_MS),
    });
    return response.ok
      ? { changes: await response.json(), bytes: Number(response.headers.get("content-length")) }
      : null;
  } catch {
    return null;
  }
}

/** The value beside `key` in a list of pairs. */
export const lookUp = (pairs, key) => pairs?.find(([each]) => each === key)?.[1];
