"""The stream's features as people name them: a category is one, however many indicator columns it has."""

from functools import cached_property

import numpy as np

from eigenstream.answers.importance import Ranking, rank
from eigenstream.answers.pca import bessel
from eigenstream.arrays import Floats
from eigenstream.target.categories import categories_of, indicator_name
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.pipeline.series.structure import structure
from eigenstream_service.pipeline.target.categories import CategoryStep


class Features:
    """What the importance and PCA messages both need. Get it with `stream.once(Features)`.

    Attributes:
        names: The features.
        values: Each category's values that have a column.
        spectrum: The whole stream's, with its categories marked.
    """

    def __init__(self, stream: MergedStream) -> None:
        self._stream = stream
        values: dict[str, dict[str, None]] = {}
        for view in stream.views(CategoryStep).values():
            for field, known in view.items():
                values.setdefault(field, {}).update(dict.fromkeys(known))
        self.values = {field: list(known) for field, known in values.items()}
        fields = {indicator_name(field, value): field for field, known in values.items() for value in known}
        self._categories = categories_of(stream.features, stream.summary.mean[stream.keep], fields)
        self.spectrum = stream.spectrum.with_categories(self._categories)
        first_columns = np.unique(self.spectrum.feature, return_index=True)[1]
        self.names = [fields.get(stream.features[j], stream.features[j]) for j in first_columns]

    @cached_property
    def ranking(self) -> Ranking:
        within = self._stream.once(structure)
        spectrum = self.spectrum if within is self._stream.spectrum else within.with_categories(self._categories)
        return rank(spectrum, self._stream.settings.n_components)

    @cached_property
    def missing_ratio(self) -> Floats:
        """(features,) the share of the weight in which each had no value."""
        summary, spectrum = self._stream.summary, self.spectrum
        if not summary.total_weight:
            return np.zeros(len(self.names))
        observed = summary.observed[spectrum.columns] / summary.total_weight
        present = spectrum.by_feature(np.where(spectrum.indicator, self._categories.shares, observed))
        # Rounded, since the two sums were added up in different orders.
        return np.clip(1 - present, 0, 1).round(12)

    def moments(self) -> tuple[list[float | None], list[float | None]]:
        """Each feature's mean and standard deviation; None for a category, or if it never had a value."""
        summary, spectrum = self._stream.summary, self.spectrum
        observed = summary.observed[spectrum.columns]
        known = ~spectrum.indicator & (observed > 0)
        variance = summary.m2[spectrum.columns] / np.where(known, observed, 1.0) * bessel(summary, 1)
        wanted = spectrum.by_feature(known) > 0
        mean, std = (
            [value if real else None for value, real in zip(spectrum.by_feature(each).tolist(), wanted, strict=True)]
            for each in (summary.mean[spectrum.columns], np.sqrt(variance))
        )
        return mean, std
