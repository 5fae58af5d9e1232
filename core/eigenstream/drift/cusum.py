"""Page's CUSUM on a block statistic of sixteen features, with limits from each one's own past."""

from typing import Any

import numpy as np

from eigenstream._compiled.jit import INNER, kernel
from eigenstream.drift import limits
from eigenstream.drift.layout import BLOCK, CALIBRATING, OWN_PAST
from eigenstream.drift.vectors import count, maximum, minimum, sqrt, where


@kernel(**INNER)
def clip(value: Any, size: Any) -> Any:
    return minimum(maximum(value, -size), size)


@kernel(**INNER)
def flushed(value: Any) -> Any:
    """What decays for long would become a subnormal number, on which some processors are a hundred times slower."""
    return where(abs(value) > 1e-16, value, 0)


@kernel(**INNER)
def weight_kept(weight: Any, fade: Any, least: Any) -> Any:
    """What a half-life leaves of a baseline's weight."""
    return maximum(minimum(weight, least), weight * fade)


@kernel(**INNER)
def _limits(c: Any, grain: Any, noise: Any, wander: Any, margin: Any, age: int, strictness: float) -> tuple[Any, Any]:
    """The deviation that a block is allowed, and the sum of excesses over that which raises an alarm."""
    share = 1 / maximum(c.count, 1)
    error = sqrt(share)
    # A short baseline may have understated the variance, or have missed a rare value altogether.
    variance = maximum(c.variance, noise * minimum(32 * share, 1)) * (1 + 25 * share)
    variance += grain * grain * (1 / 16 + 4 * share)
    # Slow variance is the covariance of successive blocks, less what chance gives. It grows while nothing is learnt.
    slow = maximum(c.variance * (1 - 2.5 * error) - c.step, wander) * (1 + 3 * age / BLOCK * share)
    sd = sqrt(variance)
    # The baseline's own mean may be three standard errors off.
    allowance = maximum(maximum(0.4 + 3 * error, limits.LEAST_ALLOWANCE) * sd, 0.2 * sd + margin)
    allowance = strictness * (allowance + limits.WANDER * sqrt(slow))
    return allowance, strictness * limits.EVIDENCE * (variance / (2 * allowance) + grain * (1 / 3))


@kernel(**INNER)
def _count_after(c: Any, blocks: Any, fade: float) -> Any:
    return minimum(weight_kept(c.count, fade, limits.LEAST_MEMORY / BLOCK) + blocks, limits.MEMORY / BLOCK)


@kernel(**INNER)
def _learn(c: Any, value: Any, learns: Any, blocks: Any, total: Any, squares: Any, bound: Any, fade: float) -> None:
    """Fold in `blocks` blocks, given the sum and the sum of squares of their deviations."""
    weight = _count_after(c, blocks, fade)
    rate = where(learns, 1 / maximum(weight, 1), 0)
    change = where(learns & (weight > 1), minimum(abs(value - c.previous), 2 * bound), 0)
    c.count = where(learns, weight, c.count)
    c.mean = flushed(c.mean + total * rate)
    c.variance = flushed(maximum(c.variance + (squares - blocks * c.variance - total * total * rate) * rate, 0))
    c.step = flushed(c.step + (0.5 * change * change - c.step) * rate * (abs(c.evidence) < limits.SUSPECT))


@kernel(**INNER | {"forceinline": False})
def advance(c: Any, observed: Any, rising_only: bool, mode: int, age: int, fade: float, strictness: float) -> None:
    """Add one block to the CUSUM tile `c`.

    A block adds to the evidence by how far its deviation exceeds an allowance. The blocks of a run are learnt only
    when the evidence is back at zero, so a change cannot widen the limit that is about to catch it.

    Args:
        observed: The block's statistic, or NaN; the most that one record adds to it; and the least variance, slow
            variance and allowance that it is to be judged by.
        rising_only: Whether a fall is no change.
        age: The records of the open episode, during which nothing is learnt, or 0.
        fade: What the half-life leaves of the baseline's weight.
    """
    value, grain, noise, wander, margin = observed
    known, evidence, alarmed = value == value, c.evidence, c.alarmed > 0
    deviation = where(known, value - c.mean, 0)
    learning = mode == CALIBRATING or (mode == OWN_PAST and age == 0)
    if not count(abs(deviation) + c.variance + c.step + abs(evidence) > 0):
        # Most shares of missing and of repeated values are always 0, and then only the count changes.
        c.count = where(known & learning, _count_after(c, 1, fade), c.count)
        c.previous = where(known, value, c.previous)
        return
    allowance, limit = _limits(c, grain, noise, wander, margin, age, strictness)
    inverse, most = 1 / limit, 1.001 / limits.LEAST_BLOCKS

    # After an alarm the question is whether blocks are nearer to the baseline or to the change.
    halfway = minimum(abs(c.run_sum) / (2 * maximum(c.run, 1)), allowance + 0.25 * limit)
    along = where(evidence > 0, deviation, -deviation)
    gain = where(alarmed, maximum((along - halfway) * inverse, -0.5), minimum((along - allowance) * inverse, most))
    size = minimum(abs(evidence) + gain, 1)
    goes_on = (abs(evidence) > 0) & (size > 0)
    armed = (c.count >= limits.ARMED / BLOCK) if mode == OWN_PAST else (c.count > 0) & (mode != CALIBRATING)
    opening = minimum((where(rising_only, deviation, abs(deviation)) - allowance) * inverse, most)
    opens = armed & ~goes_on & (opening > 0)
    size = where(goes_on, size, where(opens, opening, 0))

    bound = where(armed, allowance + limit, np.inf)
    alone, ended = ~(goes_on | opens), ~goes_on
    clipped = alone * clip(deviation, bound)
    squares = ended * minimum(c.run * bound * bound, c.run_squares) + clipped * clipped
    _learn(c, value, known & learning, ended * c.run + alone, ended * c.run_sum + clipped, squares, bound, fade)

    # A feature with no value in the block gives no evidence either way, but cannot hold an episode open.
    holds, adds = where(known, goes_on, ~alarmed), known & ~alone
    c.previous = where(known, value, c.previous)
    c.evidence = where(known, where(where(goes_on, evidence, deviation) > 0, size, 0 - size), where(holds, evidence, 0))
    c.alarmed = known & goes_on & (alarmed | (size >= 1))
    c.run = where(holds, c.run, 0) + adds
    c.run_sum = where(holds, c.run_sum, 0) + where(adds, deviation, 0)
    c.run_squares = where(holds, c.run_squares, 0) + adds * deviation * deviation
