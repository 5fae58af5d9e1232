"""The covariance in which importance looks for features that move together."""

from eigenstream.answers.spectrum import Spectrum
from eigenstream_service.pipeline.merged import MergedStream


def structure(stream: MergedStream) -> Spectrum:
    """Over the stream's features."""
    return stream.spectrum
