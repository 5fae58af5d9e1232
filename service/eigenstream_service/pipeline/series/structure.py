"""The covariance in which importance looks for features that move together."""

import numpy as np

from eigenstream.answers.spectrum import Spectrum
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.pipeline.series.fleet import Fleet


def structure(stream: MergedStream) -> Spectrum:
    """Over the stream's features: that within series if there are any, and else that of the whole stream."""
    fleet = stream.once(Fleet)
    if not (fleet.keys and stream.features) or stream.settings.classic:  # The classic method centres nothing.
        return stream.spectrum
    return Spectrum(fleet.within(), np.ones(len(stream.features), np.bool_))
