"""Page's CUSUM on the block statistics of sixteen features, with limits from each one's own past."""

from typing import Any

import numpy as np

from eigenstream._compiled.jit import ENTRY, kernel
from eigenstream.drift.layout import BLOCK, CALIBRATING, LANES, OWN_PAST
from eigenstream.drift.limits import ARMED, EVIDENCE, LEAST_ALLOWANCE, LEAST_BLOCKS, LEAST_MEMORY, MEMORY, WANDER

F = np.float32


@kernel(**ENTRY)
def advance(c: Any, o: Any, rising_only: bool, mode: int, age: int, fade: float, strictness: float) -> None:
    """Add the observation `o` to the CUSUM tile `c`.

    A block adds to the evidence by how far its deviation exceeds an allowance. The blocks of a run are learnt only
    when the evidence is back at zero, so a change cannot widen the limit that is about to catch it.

    Args:
        rising_only: Whether a fall is no change.
        age: The records of the open episode, during which nothing is learnt, or 0.
        fade: What the half-life leaves of the baseline's weight.
    """
    zero, one = F(0), F(1)
    learning, testing = (mode == CALIBRATING) | ((mode == OWN_PAST) & (age == 0)), mode != CALIBRATING
    stale, strict, kept = F(3 * age / BLOCK), F(strictness), F(fade)
    for lane in range(LANES):
        value, grain, count = o.value[lane], o.grain[lane], c.count[lane]
        mean, variance, step = c.mean[lane], c.variance[lane], c.step[lane]
        evidence, alarmed = c.evidence[lane], c.alarmed[lane] > zero
        run, run_sum, run_squares = c.run[lane], c.run_sum[lane], c.run_squares[lane]
        known = value == value
        deviation = value - mean if known else zero
        share = one / max(count, one)
        error = np.sqrt(share)

        # A short baseline may have understated the variance, or have missed a rare value altogether.
        noise = max(variance, o.noise[lane] * min(F(32) * share, one)) * (one + F(25) * share) + grain * grain * (
            F(1 / 16) + F(4) * share
        )
        # Slow variance is the covariance of successive blocks, less what chance gives. It grows as a baseline ages.
        slow = max(variance - step - F(2.5) * error * variance, o.wander[lane]) * (one + stale * share)
        sd = np.sqrt(noise)
        allowance = max(max(F(LEAST_ALLOWANCE), F(0.4) + F(3) * error) * sd, F(0.2) * sd + o.margin[lane])
        allowance = strict * (allowance + F(WANDER) * np.sqrt(slow))
        limit = strict * F(EVIDENCE) * (noise / (F(2) * allowance) + grain * F(1 / 3))
        inverse = one / limit
        most = F(1.001 / LEAST_BLOCKS)

        # After an alarm the question is whether blocks are nearer to the baseline or to the change.
        halfway = min(abs(run_sum) / (F(2) * max(run, one)), allowance + F(0.25) * limit)
        along = deviation if evidence > zero else -deviation
        gain = min((along - (halfway if alarmed else allowance)) * inverse, one if alarmed else most)
        size = abs(evidence) + (max(gain, F(-0.5)) if alarmed else gain)
        goes_on = (evidence != zero) & (size > zero)
        armed = (count >= F(ARMED / BLOCK)) if mode == OWN_PAST else testing & (count > zero)
        opening = min(((deviation if rising_only else abs(deviation)) - allowance) * inverse, most)
        opens = armed & (not goes_on) & (opening > zero)
        size = min(size, one) if goes_on else (opening if opens else zero)
        sign = evidence if goes_on else deviation

        bound = allowance + limit if armed else F(np.inf)
        clipped = min(max(deviation, -bound), bound)
        alone = zero if goes_on | opens else one
        blocks = zero if goes_on else run + alone
        total = zero if goes_on else run_sum + alone * clipped
        squares = zero if goes_on else min(run_squares, run * bound * bound if armed else zero) + alone * clipped**2
        count = min(max(min(count, F(LEAST_MEMORY / BLOCK)), count * kept) + blocks, F(MEMORY / BLOCK))
        rate = one / max(count, one)
        change = min(abs(value - c.previous[lane]), F(2) * bound) if count > one else zero

        learns = learning & known
        c.count[lane] = count if learns else c.count[lane]
        c.mean[lane] = mean + total * rate if learns else mean
        learnt = max(variance + (squares - blocks * variance - total * total * rate) * rate, zero)
        c.variance[lane] = learnt if learns else variance
        c.step[lane] = step + (F(0.5) * change * change - step) * rate if learns else step
        c.previous[lane] = value if known else c.previous[lane]

        # A feature with no value in the block gives no evidence either way, but cannot hold an episode open.
        holds = goes_on if known else not alarmed
        adds = one if known & (goes_on | opens) else zero
        c.evidence[lane] = (size if sign > zero else -size) if known else (evidence if holds else zero)
        c.alarmed[lane] = one if known & goes_on & (alarmed | (size >= one)) else zero
        c.run[lane] = (run if holds else zero) + adds
        c.run_sum[lane] = (run_sum if holds else zero) + adds * deviation
        c.run_squares[lane] = (run_squares if holds else zero) + adds * deviation * deviation
