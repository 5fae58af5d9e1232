"""Users' text, made safe to print."""

import re

# Joiners belong in emoji and in scripts such as Persian, and tag characters in flags. Elsewhere they hide a difference.
_NEEDED = re.compile("((?<=[^\x00-\x7f])[\u200c\u200d]|\U0001f3f4[\U000e0020-\U000e007f]+)")


def printable(text: str) -> str:
    """Spell out escapes, line breaks and direction overrides, which would otherwise drive the terminal.

    Hand the result to rich inside a `Text`, so that brackets are not taken for markup either.
    """
    return "".join(
        piece if needed % 2 else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in piece)
        for needed, piece in enumerate(_NEEDED.split(text))
    )
