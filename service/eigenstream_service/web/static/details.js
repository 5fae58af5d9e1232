// The dialog that holds one feature, episode or series: whichever the URL names.

import { choice } from "./address.js";
import { actionOf, byId, findButton, show } from "./dom.js";
import { episodeDetails } from "./episodes.js";
import { featureDetails } from "./feature.js";
import { seriesDetails } from "./series.js";

// Each gives a title, and then the content.
const CONTENTS = { feature: featureDetails, episode: episodeDetails, series: seriesDetails };
export const DETAILS = Object.keys(CONTENTS);

let opener = null;

export function showDetails(view) {
  const [dialog, kind] = [byId("details"), DETAILS.find((each) => choice(each) != null)];
  if (kind) {
    const [title, ...content] = CONTENTS[kind](view, choice(kind));
    show("details-title", title);
    show("details-content", content);
  }
  if (kind && !dialog.open) {
    opener = { action: actionOf(document.activeElement), within: document.activeElement.closest("section, main") };
    dialog.showModal();
  } else if (!kind && dialog.open) {
    dialog.close();
    // The browser would return to the same element, which may be another row's by now.
    if (opener.action && opener.within) findButton(opener.within, opener.action)?.focus();
  }
}
