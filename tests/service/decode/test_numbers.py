"""The kernels read numbers and times to the bits that Python gives."""

import math
import random
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pytest

from eigenstream._compiled.jit import ENTRY, kernel
from eigenstream_service.decode.kernels.numbers import number
from eigenstream_service.decode.kernels.times import milliseconds_of_text
from eigenstream_service.decode.times import milliseconds
from eigenstream_service.records import PADDING


@kernel(**ENTRY)
def first_number(data, in_quotes):
    return number(data, 0, in_quotes)


def padded(text):
    return np.frombuffer(text.encode() + bytes(PADDING), np.uint8)


def hard_numbers(rng):
    x = rng.random() * 10 ** rng.randint(-30, 30)
    halfway = (Decimal(x) + Decimal(math.nextafter(x, math.inf))) / 2
    yield repr(x)
    yield f"{halfway:.18e}"
    yield f"{rng.randrange(1, 10 ** rng.randint(1, 19))}e{rng.randint(-285, 80)}"
    yield str((2 * rng.randrange(2**52, 2**53) + 1) << rng.randint(0, 8))
    yield f"{(2 * rng.randrange(2**52, 2**53) + 1) * 25}e-2"
    yield f"{rng.gauss(0, 1) * 10 ** rng.randint(-25, 8):.{rng.randint(1, 60)}f}"
    yield f"{-x:.{rng.randint(17, 40)}e}"


def test_every_number_is_rounded_as_python_rounds_it():
    rng = random.Random(0)
    for text in (text for _ in range(5000) for text in hard_numbers(rng)):
        value, end = first_number(padded(text), False)
        assert (value.hex(), end) == (float(text).hex(), len(text))


def test_digits_that_could_decide_the_rounding_are_never_guessed():
    rng, undecided = random.Random(1), 0
    for _ in range(5000):
        text = "0" * rng.randint(0, 5) + f"{rng.getrandbits(rng.randint(1, 70))}.{rng.getrandbits(rng.randint(1, 70))}"
        value, end = first_number(padded(text), True)
        assert end == len(text)
        assert value == float(text) or math.isnan(value)
        undecided += math.isnan(value)
    assert undecided < 50


def test_iso_times_agree_with_python():
    rng = random.Random(2)
    for _ in range(3000):
        zone = rng.choice([None, timezone(timedelta(minutes=rng.randint(-700, 700)))])
        moment = datetime(1890, 1, 1, tzinfo=zone) + timedelta(seconds=rng.random() * 8e9)
        text = moment.isoformat(rng.choice("T "), rng.choice(["seconds", "milliseconds", "microseconds"]))
        text = rng.choice([text, text[:10], text[:19] + ".123456789Z"])
        assert milliseconds_of_text(padded(text), 0, len(text)) == milliseconds(text)
        at = rng.randrange(len(text))
        damaged = text[:at] + rng.choice(["", *"0239-:Zx"]) + text[at + 1 :]
        found = milliseconds_of_text(padded(damaged), 0, len(damaged))
        assert math.isnan(found) or found == milliseconds(damaged)


@pytest.mark.parametrize("value", [1798000000.25, "1798000000250", 1798000000250000, 1798000000250000000])
def test_a_numbers_size_tells_its_unit(value):
    assert milliseconds(value) == 1798000000250


def test_a_given_unit_overrides_the_size():
    assert (milliseconds(1500), milliseconds(1500, "ms")) == (1_500_000, 1500)
