"""Names from a log, made safe to put in a sentence or a table.

A report's text is plain, with one piece of markup: what stands between backticks is a name. Each form shows a name
literally, and escapes the rest in its own way.
"""

from collections.abc import Sequence

MAX_NAME_LENGTH = 60


def printable(text: str) -> str:
    """Spells out control characters, line breaks and direction marks."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def label(text: str, longest: int = MAX_NAME_LENGTH) -> str:
    """One short line. A long text loses its middle, since paths differ at the end."""
    shown = printable(text).replace("`", "'").strip() or "unnamed"
    return shown if len(shown) <= longest else f"{shown[: longest // 3]}...{shown[longest // 3 + 3 - longest :]}"


def name(text: str, longest: int = MAX_NAME_LENGTH) -> str:
    """For anything that came from a log or a user's file."""
    return f"`{label(text, longest)}`"


def names(texts: Sequence[str], most: int = 3) -> str:
    rest = [f"{len(texts) - most:,} more"] if len(texts) > most else []
    return listed([*map(name, texts[:most]), *rest])


def in_brackets(summary: str) -> str:
    """A layer's summary, to follow its name in a sentence."""
    return summary and f" ({label(summary[0].lower() + summary[1:], 120)})"


def listed(phrases: Sequence[str]) -> str:
    """Such as `a, b and c`."""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def spans(text: str) -> list[tuple[str, bool]]:
    """The stretches of a text, and whether each is a name."""
    return [(part, bool(number % 2)) for number, part in enumerate(printable(text).split("`")) if part]
