// All that the results say about one feature, or about a field that is none.

import { element } from "./dom.js";
import { relatedEpisodes } from "./episodes.js";
import { counted, percent, reading, score, whole } from "./format.js";
import { beforeAndAfter } from "./histogram.js";
import { empty, name, pairs, tag } from "./parts.js";
import { lookUp } from "./source.js";

function standing(result, ranking, feature) {
  const { target, meaningful, shares, selected } = ranking;
  const features = ranking.features ?? result.features;
  const share = shares[features.indexOf(feature)];
  if (!meaningful || share === undefined) return null;
  const rank = `rank ${whole(1 + shares.filter((other) => other > share).length)} of ${whole(features.length)}`;
  const pick = selected.includes(feature) ? `, selected as number ${selected.indexOf(feature) + 1}` : "";
  return [target ? ["Importance for ", name(target)] : "Importance", `${percent(share, share * 20)}, ${rank}${pick}`];
}

export function featureDetails(view, feature) {
  const { importance: result, pca } = view;
  const column = result.features.indexOf(feature);
  const of = (list) => lookUp(list, feature);
  const [role, marker, copy, spikes] = [result.roles, result.markers, result.copies, result.spikes].map(of);
  const [ratio, histogram] = [pca?.drift?.scores, pca?.drift?.histograms].map(of);
  const episodes = relatedEpisodes(
    view,
    view.episodes.filter(({ features }) => features.includes(feature)),
  );
  if (column < 0 && !role && !histogram)
    return [name(feature), empty("The latest result has no such field."), episodes];

  const facts = pairs([
    ["Role", role?.reason ?? "its values are numbers", " ", tag(role?.role ?? "measurement", "plain")],
    ...result.rankings.map((ranking) => standing(result, ranking, feature)),
    result.mean[column] != null && ["Mean", reading(result.mean[column], 5)],
    result.std[column] != null && ["Standard deviation", reading(result.std[column])],
    column >= 0 && ["Missing", `in ${percent(result.missing[column])} of records`],
    marker && ["Marker", `${marker.value} means no reading, ${counted(marker.count, "time")}`],
    spikes && ["Spikes", `${counted(spikes, "value")} set aside`],
    copy && ["Redundant", `${copy[0]} (R² ${copy[1].toFixed(3)})`],
    ratio !== undefined && ["Drift score", `${score(ratio)}, limit 1`],
  ]);
  const whose = view.series.length > 0 && element("p", {}, "In the series where it is furthest from its baseline");
  const absent = pca?.drift
    ? "Only the 100 features with the highest drift scores have one."
    : "There is no baseline yet.";
  const picture = histogram ? [whose, beforeAndAfter(histogram, "Baseline", "Lately")] : empty(absent);
  return [name(feature), facts, (histogram || column >= 0) && [element("h3", {}, "Distribution"), picture], episodes];
}
