"""A task that suits the user's data, with a budget for a first run of a quarter of an hour."""

import math
import re
import unicodedata
from io import StringIO
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from svib.attacks.distance.attack import Distance
from svib.attacks.distance.dealing import AUDITED
from svib.attacks.distance.fewest_changes import USUAL_TOKENS
from svib.attacks.distance.survey import FEWEST_FOR_CAP
from svib.attacks.text.pwws import Pwws
from svib.data.examples import Examples
from svib.data.pairs import side_of
from svib.evaluation.attack_records import LEAST_CHANGEABLE
from svib.evaluation.config import FEWEST_AT_A_LOOK, Comparisons
from svib.objectives.grid import GridConfig
from svib.pipeline.scaffold.model import Fitted
from svib.pipeline.scaffold.template import default_params

# Floating-point operations for the search for the nearest mistakes, and for the paper's attacks.
SEARCH_BUDGET, PAPER_BUDGET = {"cpu": 7.5e13, "cuda": 4e15}, {"cpu": 4e12, "cuda": 5e14}
# What a pass costs beside its arithmetic, as operations.
OVERHEAD = {"cpu": 2e7, "cuda": 2e9}
FEWEST, MOST, OVERDRAFT = 2, 200, 4
# With fewer searched examples, selection takes fewer seeds.
TIGHT, TIGHT_SEEDS = 100, [0, 1]
# For a model that could not afford the smallest study otherwise. The audit shows what it costs.
TIGHT_CANDIDATES = 12
# A seed gets more examples only once there can be so many seeds.
SEEDS_FIRST = 16
TRAINING_STEPS = 1000
SMALL_SIDE = 64
HEADER = """\
# `svib docs params` describes every key, and `svib plan` says what a run would cost.
# The budget of seeds suits a first run. An undecided finding says which key to raise.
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
    latent, test = 64 if classes <= 50 else 256, splits["test"]
    grid, nearest, seeds = _search(splits, model, device)
    attacks = {"nearest": nearest, **_papers_attacks(splits, model, device, seeds)}
    shared: dict[str, Any] = {"side": "second"} if test.is_paired else {}
    shared |= {"unit": "std"} if model.backbone.get("standardise") else {}
    return {
        "data": data | model.data,
        "backbone": model.backbone,
        "head": {"hidden": [2 * latent], "latent": latent, "variance": "unit"},
        "train": {"epochs": epochs, "batch_size": batch, "lr": 1e-3},
        "grid": grid,
        "attacks": {name: keys | shared for name, keys in attacks.items()},
        "select": {"rule": "first_attack"},
        "comparisons": {"seeds": seeds},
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


def _search(
    splits: dict[str, Examples], model: Fitted, device: str
) -> tuple[dict[str, Any], dict[str, Any], int]:
    """The grid, the distance attack and the budget of fresh seeds."""
    grid, test, usual = _defaults()["tasks"]["digits"]["grid"], splits["test"], Distance()
    keys: dict[str, Any] = {"norm": "edits" if test.is_text else "linf", "cap": "auto"}
    boost = max(1, USUAL_TOKENS // model.tokens) if test.is_text else 1  # More candidates.
    each = (model.operations + OVERHEAD[device]) * boost

    def cost(attack: Distance) -> float:
        passes = attack.passes(None, test)
        return passes.forward + 2 * passes.gradient

    def affordable() -> float:
        """Examples of each objective, beside the cap and with their share of selection."""
        attack = Distance(**keys)
        quick, full, audit = cost(attack.quick()), cost(attack), cost(attack.thorough())
        heads = GridConfig.model_validate(grid).heads()
        left = SEARCH_BUDGET[device] / each - FEWEST_FOR_CAP * full
        tested = len({head.objective for head in heads}) * (full + audit / AUDITED)
        return left / (tested + len(heads) * quick / SEEDS_FIRST)

    if affordable() < TIGHT:
        grid = grid | {"seeds": TIGHT_SEEDS}
    if test.is_text and affordable() < FEWEST * FEWEST_AT_A_LOOK:
        keys["candidates"] = TIGHT_CANDIDATES
    most = min(int(usual.examples), len(splits["val"]), len(test))
    examples = int(min(most, max(FEWEST, affordable() // SEEDS_FIRST)))
    seeds = int(np.clip(affordable() // examples, FEWEST_AT_A_LOOK, Comparisons().seeds))
    return grid, {"kind": "distance", **keys, "examples": examples}, seeds


def _papers_attacks(
    splits: dict[str, Examples], model: Fitted, device: str, seeds: int
) -> dict[str, dict[str, Any]]:
    """At a size that illustrates them. Passes are rough counts for one example: those that heads
    share, and those of each head."""
    test, words = splits["test"], model.tokens / 2
    kinds: dict[str, tuple[dict[str, Any], float, float]]
    if test.is_text:
        kinds = {"deepwordbug": ({"max_edits": 30}, 2 * words, 20)}  # With the masking probe.
        kinds |= {"pwws": ({}, 7 * words, 15)} if _has_synonyms(test) else {}
    else:
        least = _least_epsilon(splits["train"], model)
        kinds = {"fgs": ({"epsilon": [least, 4 * least], "keep": 2}, 1, 3)}
    passes = PAPER_BUDGET[device] / len(kinds) / (model.operations + OVERHEAD[device])
    heads, attacks = 4 * Comparisons(seeds=seeds).looks[0], dict[str, dict[str, Any]]()
    for kind, (keys, shared, own) in kinds.items():
        # The first runs in any case, and another only within several times its budget.
        if (count := passes / (shared + heads * own)) >= FEWEST / OVERDRAFT or not attacks:
            examples = min(int(np.clip(count // 2 * 2, FEWEST, MOST)), len(test))
            attacks[kind] = keys | {"examples": examples, "heads": "selected"}
    return attacks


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
