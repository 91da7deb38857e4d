"""A pair of texts as one string, so that it goes wherever a text does."""

from collections.abc import Callable

# Unicode keeps this one for a program's own use, and the readers refuse a text that has it.
JOINT = "\ufdd0"


def joined(first: str, second: str) -> str:
    return first + JOINT + second


def sides(text: str) -> list[str]:
    """The one text, or the two."""
    return text.split(JOINT, 1)


def side_of(text: str, side: str) -> str:
    """`first`, `second` or `both`. A single text is each of them."""
    return text if side == "both" else sides(text)[0 if side == "first" else -1]


def in_place_of(text: str, side: str) -> Callable[[str], str]:
    """A function that gives `text` with another text as that side."""
    first, joint, second = ("" if side == "both" else text).partition(JOINT)
    if side == "first" or not joint:
        return lambda other: other + joint + second
    return lambda other: first + joint + other


def in_lines(text: str) -> str:
    """For people to read."""
    return text.replace(JOINT, "\n")
