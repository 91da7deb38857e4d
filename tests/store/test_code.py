"""Which edits change the digest of the code that a function reaches."""

import pytest

from svib.attacks.image.fgs import Fgs
from svib.attacks.image.pgd import Pgd
from svib.pipeline.stages.attack_units import attack_chunk
from svib.store.code import Code

FILES = {
    "core/section": "class Section: ...",
    "job": """
import numpy as np
import svib.whole
from svib.core.section import Section
from svib.parts import LIMIT, Shape, helper
from . import near
from .star import *

class Keys(Section):
    lr: float = 0.1
    unread: int = 0
    power: ClassVar[int] = 2
    def rate(self):
        return self.lr ** self.power
    def cost(self):
        return 100

def work(keys: Keys, shape: Shape):
    "Prose."
    from svib.late import later
    cure = "lower it"
    if keys.rate() > LIMIT:
        raise ValueError(f"too high; {cure}")
    print("going on", shape.area())
    return np.exp(helper()) + near.by() + later() + svib.whole.dotted()

def elsewhere():
    return 7
""",
    "parts": """
TABLE = {}
TABLE["effect"] = 1
LIMIT = 5
def register(function):
    TABLE[function.__name__] = function
@register
def registered():
    return 11
def helper():
    return len(TABLE)
def spare():
    return 12
class Shape:
    def area(self):
        return 13
""",
    "near": "def by():\n    return 14",
    "late": "def later():\n    return 15",
    "whole": "def dotted():\n    return 16",
    "star": "STARRED = 17",
}


def digest(folder, *changes, files=FILES):
    for old, _ in changes:
        assert old in "".join(files.values())
    for name, text in files.items():
        for old, new in changes:
            text = text.replace(old, new)
        (path := folder / f"svib/{name}.py").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    return Code("svib.job.work", source=folder).digest


@pytest.mark.parametrize(
    "change",
    [
        ("LIMIT = 5", "LIMIT = 6"),
        ("numpy as np", "cupy as np"),
        ("self.lr **", "self.lr *"),
        ("[int] = 2", "[int] = 3"),
        ('"effect"] = 1', '"effect"] = 2'),
        ("shape.area())", "shape.grow())"),
        *((f"return {number}", "return 0") for number in (11, 13, 14, 15, 16)),
        ("= 17", "= 0"),
        ("Shape, helper", "Shape, spare as helper"),
        ("import svib.whole", "import svib.whole\nnp.seterr('raise')"),
    ],
)
def test_whatever_can_change_the_result_counts(tmp_path, change):
    assert digest(tmp_path, change) != digest(tmp_path)


@pytest.mark.parametrize(
    "change",
    [
        ("LIMIT = 5", "# Why.\nLIMIT = (\n    5\n)"),
        ("\n", "\r\n"),
        *((words, "reworded") for words in ("Prose.", "too high", "lower it", "going on")),
        *((f"return {number}", "return 0") for number in (7, 12, 100)),
        ("unread: int = 0", "unread: int = 1\n    new: str | None = None"),
        ("import numpy as np", "import os\nlazy import numpy as np"),
    ],
)
def test_nothing_else_does(tmp_path, change):
    assert digest(tmp_path, change) == digest(tmp_path)


def test_a_definition_may_move_to_another_file(tmp_path):
    moved = FILES | {"near": "from svib.far import by", "far": FILES["near"]}
    assert digest(tmp_path, files=moved) == digest(tmp_path)


def test_a_key_counts_if_it_is_set_or_read():
    class Wider(Pgd):
        unread: int = 0

    def settings(kind, **keys):
        return code.settings(kind(epsilon=0.1, examples=1, heads="all", **keys), "examples")

    code = Code(attack_chunk, Pgd)
    assert settings(Wider) == settings(Pgd) == settings(Pgd, steps=40) != settings(Pgd, steps=9)
    assert settings(Wider, unread=1) == settings(Pgd) | {"unread": 1}
    assert "examples" not in settings(Pgd)


@pytest.mark.parametrize(
    ("roots", "inside", "outside"),
    [
        (["finetune._compute"], ["finetuning/miro", "backbones/bert"], ["objectives/base"]),
        (
            ["trained_heads._compute"],
            ["objectives/loss", "adam"],
            ["backbones/base", "objectives/vib"],
        ),
        (["distance_results._search"], ["minimum_norm", "changes"], ["image/cw", "survey"]),
        (["attack_units.transfer_chunk"], ["attacks/transfer"], ["objectives/loss", "image/cw"]),
        (["attack_units.attack_chunk", Fgs], ["image/ball"], ["image/cw", "attacks/__init__"]),
    ],
)
def test_a_key_covers_the_code_that_computes_its_entry(roots, inside, outside):
    files = Code(f"svib.pipeline.stages.{roots[0]}", *roots[1:]).files
    assert [n for n in inside + outside if any(f.match(f"{n}.py") for f in files)] == inside


@pytest.mark.parametrize(
    ("other", "is_same"),
    [
        ("# Why.\nfrom .a import f\nW = 1\nf(W)\nW = 2", True),
        ("from .a import f\nW = 1\nW = 2\nf(W)", False),
        ("from .b import f\nW = 1\nf(W)\nW = 2", False),
        ("from .a import f, unused\nW = 1\nf(W)\nW = 2", False),
    ],
)
def test_all_of_a_plugins_code_counts(tmp_path, other, is_same):
    (first := tmp_path / "first.py").write_text("from .a import f\nW = 1\nf(W)\nW = 2")
    (second := tmp_path / "second.py").write_text(other)
    assert (Code(first).digest == Code(second).digest) == is_same
