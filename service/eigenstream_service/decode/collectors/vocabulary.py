"""Texts and their codes."""

from collections.abc import Iterable


class Vocabulary:
    """Numbers texts from 0 as they come."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.texts = list(texts)
        self.codes = {text: code for code, text in enumerate(self.texts)}

    def code(self, text: str) -> int:
        if text not in self.codes:
            self.codes[text] = len(self.texts)
            self.texts.append(text)
        return self.codes[text]
