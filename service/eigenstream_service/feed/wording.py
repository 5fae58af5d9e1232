"""Numbers, changes and copies in words, so that the page and the terminal say the same."""

from collections.abc import Callable, Sequence

from eigenstream_service.messages.drift import Change, Episode
from eigenstream_service.messages.importance import Redundant

OUTCOMES = {
    "open": "The records still differ from the baseline.",
    "recovered": "The records are like the baseline again.",
    "accepted": "The change lasted, and has become the baseline.",
}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def span(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 1 or not seconds else f"{seconds:.1g} s"


def floor_percent(share: float) -> str:
    """Rounded down, so that 100% means all of it."""
    return f"{int(100 * share + 1e-6)}%"


def number(value: float, digits: int = 3) -> str:
    """Whole numbers of ordinary size are written out, as a marker such as 65535 must be."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:.{digits}g}"


def copy_in_words(copy: Redundant) -> str:
    """What follows the feature's name, such as "is a copy of temp"."""
    return f"is a copy of {copy.of[0]}" if len(copy.of) == 1 else f"follows from {listed(copy.of, 4)}"


def change_in_words(change: Change) -> str:
    """What follows the feature's name, such as "mean rose from 4.4 to 6.1"."""
    if change.before is None or change.after is None:
        return f"stuck at {number(change.after, 6)}" if change.kind == "stuck" and change.after else change.kind
    write = _percent if change.kind in ("category", "missing") else number
    before, after = _told_apart(change.before, change.after, write)
    moved = f"{'rose' if change.after > change.before else 'fell'} from {before} to {after}"
    return {
        "level": f"mean {moved}",
        "spread": f"standard deviation {moved}",
        "distribution": f"distribution changed, with a mean of {before} before and {after} after",
        "category": f'share of "{change.value}" {moved}',
        "stuck": f"stuck at {after}, where the mean was {before}",
        "missing": f"share with no value {moved}",
        "relation": f"distance from what related features predict {moved}",
        "silent": f"no record for {span(change.after)}, where the usual gap is {span(change.before)}",
        "joint": f"distance from the baseline {moved}",
    }[change.kind]


def change_subject(change: Change) -> str:
    return change.feature or ("The series" if change.kind == "silent" else "All features together")


def rows(episode: Episode) -> tuple[int, ...]:
    """In a file, the rows at which an episode began, ended and was found, counted from 1."""
    places = episode.offsets, episode.last_offsets, episode.alarm_offsets
    return tuple(min(offsets.values(), default=0) + 1 for offsets in places)


def _percent(share: float, digits: int) -> str:
    return f"{number(100 * share, digits)}%"


def _told_apart(before: float, after: float, write: Callable[[float, int], str]) -> tuple[str, str]:
    """With enough digits to show the difference: 50.01 and 50.04 are not both 50."""
    size, gap = max(abs(before), abs(after)), abs(after - before)
    digits = next((digits for digits in range(3, 10) if gap * 10 ** (digits - 1) >= 2 * size), 6)
    return write(before, digits), write(after, digits)
