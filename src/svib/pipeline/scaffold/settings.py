"""A task that suits the user's data, with attacks sized for a first run of minutes."""

import math
import re
import unicodedata
from io import StringIO
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from svib.attacks.text.pwws import Pwws
from svib.data.examples import Examples
from svib.data.pairs import side_of
from svib.evaluation.attack_records import LEAST_CHANGEABLE
from svib.pipeline.scaffold.model import Fitted
from svib.pipeline.scaffold.template import default_params

# Floating-point operations for all attacks together.
BUDGET = {"cpu": 1.5e13, "cuda": 2e15}
# What a pass costs beside its arithmetic, as operations.
OVERHEAD = {"cpu": 2e7, "cuda": 2e9}
FEWEST, MOST = 10, 500
# With fewer validation examples, an attack would select settings by chance.
FEWEST_TO_SELECT = 50
ALL_HEADS, SELECTED_HEADS = 50, 20
TRAINING_STEPS = 1000
SMALL_SIDE = 64
HEADER = """\
# `svib docs params` describes every key, and `svib plan` says what a run would cost.
# The attacks are sized for a first run. Raise their `examples` before you quote a number.
"""


def task_name(source: str) -> str:
    """From a file's or a data set's name."""
    stem = re.split(r"[/\\:]", source.rstrip("/\\"))[-1].lstrip(".").partition(".")[0]
    plain = unicodedata.normalize("NFKD", stem).encode("ascii", "ignore").decode().lower()
    name = "_".join(re.findall("[a-z0-9]+", plain))
    return name if name[:1].isalpha() else f"data_{name}".rstrip("_")


def task_for(
    data: dict[str, Any], splits: dict[str, Examples], classes: int, model: Fitted, device: str
) -> dict[str, Any]:
    count = len(splits["train"])
    batch = 32 if count < 2000 else 64 if count < 100_000 else 256
    epochs = int(np.clip(math.ceil(TRAINING_STEPS / math.ceil(count / batch)), 5, 100))
    latent = 64 if classes <= 50 else 256
    return {
        "data": data | model.data,
        "backbone": model.backbone,
        "head": {"hidden": [2 * latent], "latent": latent, "variance": "unit"},
        "train": {"epochs": epochs, "batch_size": batch, "lr": 1e-3},
        "grid": _defaults()["tasks"]["digits"]["grid"],
        **_attacks(splits, model, device),
    }


def params_text(name: str, task: dict[str, Any]) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style, yaml.width = None, 10_000
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    for section in ("data", "backbone"):
        task = task | {section: _Block(task[section])}
    yaml.representer.add_representer(_Block, _in_lines)
    yaml.dump(_defaults() | {"run": [name], "tasks": {name: task}}, text := StringIO())
    return HEADER + text.getvalue()


class _Block(dict[str, Any]):
    """A mapping with a line for each key."""


def _in_lines(representer: Any, mapping: _Block) -> Any:
    return representer.represent_mapping("tag:yaml.org,2002:map", mapping, flow_style=False)


def _defaults() -> dict[str, Any]:
    return dict(YAML(typ="safe").load(default_params()))


def _attacks(splits: dict[str, Examples], model: Fitted, device: str) -> dict[str, Any]:
    """The first attack selects the settings if it can afford every head. Passes are rough counts
    for one example: those that heads share, and those of each head."""
    test = splits["test"]
    if test.is_text:
        words = model.tokens / 2
        kinds: dict[str, tuple[dict[str, Any], float, float]] = {
            "deepwordbug": ({"max_edits": 30}, 2 * words, 20),  # With the masking checks' probe.
            "pwws": ({}, 7 * words, 15),
        }
        if not _has_synonyms(test):
            del kinds["pwws"]
    else:
        least = _least_epsilon(splits["train"], model)
        kinds = {
            "fgs": ({"epsilon": [least, 2 * least, 4 * least], "keep": 2}, 1, 4),
            "pgd": ({"epsilon": [least], "steps": 10, "keep": 2}, 1, 16),
        }
    passes = BUDGET[device] / len(kinds) / (model.operations + OVERHEAD[device])

    def affordable(kind: str, heads: int) -> float:
        return passes / (kinds[kind][1] + heads * kinds[kind][2])

    first = next(iter(kinds))
    on_all = min(affordable(first, ALL_HEADS) / 2, len(splits["val"]))
    selects = on_all >= FEWEST_TO_SELECT
    attacks = {}
    for kind, (keys, _, _) in kinds.items():
        heads = "all" if selects and kind == first else "selected"
        count = on_all if heads == "all" else affordable(kind, SELECTED_HEADS)
        examples = min(int(np.clip(count // 5 * 5, FEWEST, MOST)), len(test))
        keys = keys | ({"side": "second"} if test.is_paired else {})
        keys |= {"unit": "std"} if model.backbone.get("standardise") else {}
        attacks[kind] = keys | {"examples": examples, "heads": heads}
    return {"attacks": attacks, "select": {"rule": "first_attack" if selects else "accuracy"}}


def _has_synonyms(test: Examples) -> bool:
    texts = [side_of(text, "second") for text in test.values[:MOST]]
    config = Pwws(examples="all", heads="all")
    return bool(np.mean(config.changeable(None, texts)) >= LEAST_CHANGEABLE)


def _least_epsilon(train: Examples, model: Fitted) -> float:
    """Many pixels add up, so a photograph needs less than a thumbnail."""
    if model.backbone.get("standardise"):
        return 0.05
    if train.inputs == "features":
        return float(f"{0.05 * train[:10_000].values.std(0).mean():.1g}") or 0.05
    return 0.002 if model.data.get("size", train.values.shape[-1]) > SMALL_SIDE else 0.008
