"""A regression of the target on the features, in standard units, and what chance alone can do in it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincc

from eigenstream.answers.covariance import Covariance
from eigenstream.arrays import Floats
from eigenstream.target.random_sketch import RandomSketch

FALSE_CLAIMS = 0.002
"""The chance that one test finds something in a random target. An answer makes a few tests."""
_LIKELY = 0.02


@dataclass(frozen=True)
class Problem:
    """The target is k columns, a quantity or each class's indicator, scaled so that their variances sum to 1.

    Attributes:
        cross: (kept, k) each standardised column's covariance with them.
        dimensions: To how many independent columns of equal variance they amount.
        reach: How far the most extreme record's target lies from the mean.
        check: With a shrinking sketch, a random one in the same units.
    """

    covariance: Covariance
    cross: Floats
    dimensions: float
    reach: float
    check: RandomSketch | None

    @property
    def records(self) -> float:
        return self.covariance.spectrum.summary.effective_records

    @property
    def sizes(self) -> Floats:
        """(features,) how many coefficients each feature takes: 0 for a constant."""
        spectrum = self.covariance.spectrum
        return spectrum.dimensions(spectrum.varying)

    def chance(self, share: Floats | float, size: Floats | float, used: float = 0) -> Floats:
        """How likely `size` unrelated columns are to explain this share of what `used` others left."""
        size = np.maximum(size, 1.0)
        left = np.maximum(self.records - 1 - used - size, np.finfo(float).eps)
        chance: Floats = betaincc(size * self.dimensions / 2, left * self.dimensions / 2, np.clip(share, 0.0, 1.0))
        return chance

    def coincidence(self) -> Floats:
        """(features,) the share of the target that each explains if its extremes meet the target's, by accident.

        That is likelier than normal theory says where flags or classes are rare, or tails heavy. It allows for one such
        record, or two if there are enough features for that, but a measurement that equals the target always passes.
        """
        spectrum = self.covariance.spectrum
        reach = np.zeros(spectrum.n_features)
        np.maximum.at(reach, spectrum.feature, spectrum.reach)
        one = np.minimum(reach * self.reach / max(self.records, 1.0), 1.0)
        # At most 1 record in reach^2 has a target that extreme.
        records = 2 if spectrum.n_features > _LIKELY * self.reach**4 else 1
        fractions = spectrum.by_feature(~spectrum.summary.whole[spectrum.columns]) > 0
        share: Floats = np.minimum(records * one, np.where(fractions, (1 + one) / 2, 1.0)) ** 2
        return share
