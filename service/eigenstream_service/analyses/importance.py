"""Which features matter, and which to keep."""

from itertools import islice

import numpy as np

from eigenstream_service.analyses.base import WHOLE_STREAM, Analysis
from eigenstream_service.analyses.common import result_fields
from eigenstream_service.analyses.features import Features
from eigenstream_service.analyses.target import target_result
from eigenstream_service.messages.base import MAX_LISTED
from eigenstream_service.messages.importance import ImportanceResult, Marker, Redundant, Role
from eigenstream_service.pipeline.merged import MergedStream

_DIGITS = 9  # So that an exact copy's r2 is 1, whatever the rounding on the way.
_DECODED_ROLES = ("category", "time", "counter", "series", "metric")  # A partition's other roles all mean "ignored".


class ImportanceAnalysis(Analysis[ImportanceResult]):
    NAME, MESSAGE, INTERVAL = "importance", ImportanceResult, "publish_interval"

    def messages(self, stream: MergedStream) -> dict[str, ImportanceResult]:
        return {WHOLE_STREAM: self.result(stream)}

    def result(self, stream: MergedStream) -> ImportanceResult:
        features = stream.once(Features)
        ranking, names = features.ranking, features.names
        spikes = stream.summary.spikes[stream.keep]
        spiked = np.argsort(-spikes, kind="stable")[: min(MAX_LISTED, np.count_nonzero(spikes))]
        markers = sorted(stream.markers.items(), key=lambda each: -each[1].count)[:MAX_LISTED]
        selected, explained = ranking.selection(self.settings.n_selected)
        mean, std = features.moments()
        return ImportanceResult(
            **result_fields(stream, self.generation),
            features=names,
            sketch_size=ranking.sketch_size,
            error_bound=ranking.error_bound,
            importance=ranking.importance.tolist(),
            n_components=ranking.n_components,
            mean=mean,
            std=std,
            missing_ratio=features.missing_ratio.tolist(),
            spikes={stream.features[column]: int(spikes[column]) for column in spiked},
            markers={name: Marker(value=marker.value, count=marker.count) for name, marker in markers},
            roles=dict(islice(self._roles(stream).items(), MAX_LISTED)),
            selected_features=[names[feature] for feature in selected],
            selected_explained=explained.tolist(),
            redundant={
                names[feature]: Redundant(of=[names[each] for each in of], r2=round(r2, _DIGITS))
                for feature, (of, r2) in ranking.redundant(selected, MAX_LISTED).items()
            },
            target=target_result(stream),
        )

    def _roles(self, stream: MergedStream) -> dict[str, Role]:
        """Those that flags give first, so that the bound on the list never drops them."""
        settings = self.settings
        by_flag = {
            "--target": ("target", [settings.target] if settings.target else []),
            "--categorical": ("category", list(stream.once(Features).values)),
            "--by": ("series", settings.by),
            "--where": ("filter", [each.partition("=")[0] for each in settings.where]),
        }
        roles: dict[str, Role] = {}
        for flag, (role, fields) in by_flag.items():
            for field in fields:
                roles.setdefault(field, Role(role=role, reason=f"named by {flag}"))
        for field, found in stream.roles.items():
            roles.setdefault(field, Role(role=found.role, reason=found.reason))
        for field, reason in islice(stream.ignored.items(), MAX_LISTED):
            given = (view.roles.get(field) for view in stream.partitions.values())
            role = next((each for each in given if each in _DECODED_ROLES), "ignored")
            roles.setdefault(field, Role(role=role, reason=reason))
        return roles
