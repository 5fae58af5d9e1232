// What the reader has chosen lives in the URL's fragment, so that a reload or a shared link keeps it.

const chosen = () => new URLSearchParams(location.hash.slice(1));

export const choice = (name) => chosen().get(name);
export const choices = (name) => chosen().getAll(name);

/** Set each name to a value or a list of them; null removes it. With `step`, the Back button undoes the change. */
export function choose(changes, step = false) {
  const fragment = chosen();
  for (const [name, values] of Object.entries(changes)) {
    fragment.delete(name);
    for (const value of [values ?? []].flat()) fragment.append(name, value);
  }
  history[step ? "pushState" : "replaceState"](null, "", `#${fragment}`);
}
