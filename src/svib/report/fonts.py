"""Class names that a figure can show, whatever their script."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from anyascii import anyascii
from matplotlib import font_manager

USUAL = "DejaVu Sans"


class Lettering(NamedTuple):
    """`families` are the fonts to try in turn. `respelled` has the names that none of them can
    show, each with what stands for it in `names`."""

    names: list[str]
    families: list[str]
    respelled: dict[str, str]


def lettering(classes: Sequence[str]) -> Lettering:
    """A name that no installed font has is put in Latin letters, after its number."""
    families = [USUAL]
    lacking = {letter for name in classes for letter in name if _is_drawn(letter)} - _of(USUAL)
    # Last Resort has a box for every character.
    others = {
        font.name for font in font_manager.fontManager.ttflist if "Last Resort" not in font.name
    }
    for family in sorted(others, key=lambda name: ("Sans" not in name, name)) if lacking else ():
        if found := lacking & _of(family):
            families.append(family)
            lacking -= found
    respelled = {
        name: f"{number}: {anyascii(name)}".strip()
        for number, name in enumerate(classes)
        if not lacking.isdisjoint(name)
    }
    return Lettering([respelled.get(name, name) for name in classes], families, respelled)


def _is_drawn(letter: str) -> bool:
    return unicodedata.category(letter) not in ("Cc", "Cf")


def _of(family: str) -> set[str]:
    try:
        file = font_manager.findfont(
            font_manager.FontProperties(family=[family]), fallback_to_default=False
        )
        return set(map(chr, font_manager.get_font(file).get_charmap()))
    except OSError, RuntimeError, ValueError:  # It has gone, or holds only bitmaps.
        return set()
