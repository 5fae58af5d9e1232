from typing import get_args

import pytest

from eigenstream_service.feed.wording import change_in_words
from eigenstream_service.messages.drift import Change, Kind


def words(kind, before, after, **more):
    return change_in_words(Change(feature="x", kind=kind, before=before, after=after, score=2, **more))


@pytest.mark.parametrize(
    ("kind", "before", "after", "expected"),
    [
        ("level", 50.0012, 50.0047, "mean rose from 50.0012 to 50.0047"),
        ("level", 101325.4, 99000, "mean fell from 101,325 to 99,000"),
        ("spread", 2e-7, 8e-7, "standard deviation rose from 2e-07 to 8e-07"),
        ("missing", 0, 1, "share with no value rose from 0% to 100%"),
        ("stuck", 3.2, 0, "stuck at 0, where the mean was 3.2"),
        ("silent", 0.02, 300, "no record for 5 min, where the usual gap is 0.02 s"),
    ],
)
def test_a_change_is_told_with_the_digits_that_show_it(kind, before, after, expected):
    assert words(kind, before, after) == expected


@pytest.mark.parametrize("kind", get_args(Kind))
@pytest.mark.parametrize("values", [(0, 0), (None, 1), (1, None), (0.25, 0.5)])
def test_every_kind_has_words_whatever_values_it_lacks(kind, values):
    assert "None" not in words(kind, *values, value="red")
