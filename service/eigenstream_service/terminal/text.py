"""Users' text, made safe to print."""


def printable(text: str) -> str:
    """Spell out escapes, line breaks and direction overrides, which would otherwise drive the terminal.

    Hand the result to rich inside a `Text`, so that brackets are not taken for markup either.
    """
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
