"""How well the features predict a target, which of them do, and which few to keep."""

import threading
from functools import cached_property
from itertools import islice

import numpy as np

from eigenstream.answers.importance import Status, is_warm
from eigenstream.answers.spectrum import Indices
from eigenstream.arrays import Floats
from eigenstream.target.forward import Fit, Forward, Pick, default_ridge
from eigenstream.target.problem import Problem
from eigenstream.target.ridge import Eigenbasis, SketchedRidge, best_ridge

_PATIENCE = 3  # Picks in a row that add nothing, after which r2 is taken to be complete.
_MOST_PICKS = 256
_DOUBTFUL = 0.1  # A term counts half if unrelated features would give one as large this often.
_SHARING_RIDGE = 0.02  # Twice what a copy may leave unexplained, so that near copies share too.
_MOST_SHARING = 512  # With a shrinking sketch, the columns that can have a share. It keeps their matrix small.


class TargetRanking:
    """The answers to one problem, each worked out when it is first read. Several threads may read them."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._spectrum = problem.covariance.spectrum
        self._picks: list[Pick] = []
        self._forward, self._lock = Forward(problem), threading.Lock()

    def picks(self, count: int) -> list[Pick]:
        """Up to `count` features that vary, each adding most to those before it."""
        with self._lock:
            self._picks += islice(self._forward, max(count - len(self._picks), 0))
            return self._picks[:count]

    @property
    def status(self) -> Status:
        return "warming_up" if not is_warm(self._spectrum.summary) else "ok" if self.r2 else "no_structure"

    @cached_property
    def r2(self) -> float:
        """The share of the target's variance predicted in new records, by the picks or by a ridge if that is better."""
        if not is_warm(self._spectrum.summary) or not self.problem.cross.any():
            return 0.0
        return min(max(self._useful_picks[-1].r2, self.ridge[1]), 1.0)

    @cached_property
    def ridge(self) -> tuple[float, float]:
        """The best ridge on all the features, and its r2."""
        check = self.problem.check
        return SketchedRidge(self.problem).best(check) if check else best_ridge(self.problem, self._basis)

    def coefficients(self) -> Floats:
        """(kept, k) that ridge regression's, in standard units."""
        return (SketchedRidge(self.problem) if self.problem.check else self._basis).solve(self.ridge[0])

    @cached_property
    def importance(self) -> Floats:
        """(features,) shares that sum to 1; or all 0 if nothing is predicted.

        A feature's share is in proportion to the spread of its term in a ridge regression on all of them. The ridge
        makes copies split what one of them would have had.
        """
        problem, spectrum = self.problem, self._spectrum
        if self.status != "ok":
            return np.zeros(spectrum.n_features)
        ridge = max(default_ridge(problem), _SHARING_RIDGE)
        variances, sizes, left = self._term_variances(ridge), problem.sizes, 1 - self.r2

        # A term that the best of so many unrelated features could reach fades, or theirs would add up to most.
        # The ridge and a shrinking sketch spread some of the true terms over the others, which adds to their noise.
        noise = 1.0 if problem.check else left + ridge
        strongest = np.maximum(self._alone, variances / (variances + noise))
        expected = problem.chance(strongest - problem.coincidence(), sizes) * np.count_nonzero(sizes)
        expected[[pick.feature for pick in self._useful_picks if pick.significant]] = 0.0
        by_chance = np.maximum(sizes - 1, 0) * left / problem.records
        spreads = np.sqrt(np.maximum(variances - by_chance, 0.0)) / (1 + (expected / _DOUBTFUL) ** 2)
        importance: Floats = spreads / (spreads.sum() or 1.0)
        return importance

    def _term_variances(self, ridge: float) -> Floats:
        """(features,) the variance of each one's term in the ridge regression."""
        spectrum, columns = self._spectrum, self._sharing
        coefficients = self._basis.solve(ridge) * spectrum.varying[columns, None]
        # A standardised indicator has a mean square of 1 and a mean of `scale`, and a category's never overlap.
        means = np.zeros((spectrum.n_features, coefficients.shape[1]))
        np.add.at(means, spectrum.feature[columns], coefficients * (spectrum.scale * spectrum.indicator)[columns, None])
        squares = np.bincount(spectrum.feature[columns], (coefficients**2).sum(axis=1), spectrum.n_features)
        return np.asarray(np.maximum(squares - (means**2).sum(axis=1), 0.0))

    @cached_property
    def _useful_picks(self) -> list[Pick]:
        """The picks up to where they stop adding anything."""
        count = _PATIENCE
        while count < _MOST_PICKS and any(pick.significant for pick in self.picks(count)[count - _PATIENCE :]):
            count += 1
        return self.picks(count)

    @cached_property
    def _alone(self) -> Floats:
        """(features,) the share that each explains by itself."""
        return Fit(self.problem, 0.0).gains()

    @cached_property
    def _sharing(self) -> Indices:
        """The columns among which importance is shared."""
        spectrum = self._spectrum
        if spectrum.summary.lossless:
            return np.arange(len(spectrum.columns))
        merit = self._alone.copy()
        merit[[pick.feature for pick in self._useful_picks]] = np.inf
        return np.sort(np.argsort(-merit[spectrum.feature], kind="stable")[:_MOST_SHARING])

    @cached_property
    def _basis(self) -> Eigenbasis:
        return Eigenbasis.of(self.problem, self._sharing)
