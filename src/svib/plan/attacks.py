"""The passes through the backbone that an attack makes."""

from importlib import import_module
from statistics import mean
from typing import Any

from svib.attacks.evaluator import ATTACKS
from svib.attacks.text.search import options_in, search
from svib.config import attacks as kinds
from svib.data.examples import Examples
from svib.data.pairs import in_place_of, side_of
from svib.plan.pace import Pace
from svib.plan.survey import Demand

# How soon a search ends shows only on trained heads, so these are assumed.
WORDS_TRIED, LIBRARY_QUERIES, LIBRARY_STEPS = 5, 1000, 10
PROBE_STEPS = 3
AUTOATTACK_STEPS, AUTOATTACK_QUERIES = 100 * (1 + 9 + 9), 5000
TEXTS = 16


def attack_seconds(demand: Demand, split: Examples, pace: Pace) -> float:
    config = demand.request.config
    if isinstance(config, kinds.WordSearchConfig):
        shared, own = _queries(config, split[:TEXTS], pace)
        # Heads that have met these examples left their shared queries in the store.
        first = shared * demand.examples * (demand.missing == demand.total)
        return (first + own * demand.missing) * pace.forward
    gradients, forwards = _passes(config, demand.request.purpose == "probe")
    seconds = (demand.missing * (forwards + 1) + 2 * demand.examples) * pace.forward
    if isinstance(config, kinds.FgsConfig | kinds.FgsPaperConfig):
        backward = max(0.0, pace.gradient - pace.forward)
        return seconds + demand.missing / len(config.epsilon) * backward
    return seconds + (demand.missing * gradients * pace.gradient if gradients else 0)


def _passes(config: kinds.AttackConfig, probe: bool) -> tuple[int, int]:
    """With a gradient and without, for one result, if the attack does not stop early."""
    match config:
        case kinds.PgdConfig():
            return PROBE_STEPS if probe else config.steps * (config.restarts + 1), 0
        case kinds.CwConfig():
            return config.searches * config.steps, 0
        case kinds.AutoAttackConfig():
            return AUTOATTACK_STEPS, AUTOATTACK_QUERIES
        case kinds.TorchattacksConfig() if config.access == "black_box":
            return 0, int(config.options.get("n_queries", LIBRARY_QUERIES))
        case kinds.TorchattacksConfig():
            return int(config.options.get("steps", LIBRARY_STEPS)), 0
        case kinds.OwnAttackConfig() if config.norm == "edits" or config.search == "black_box":
            return 0, LIBRARY_QUERIES
        case kinds.OwnAttackConfig():
            return 1 if config.search == "one_step" else LIBRARY_STEPS, 0
        case kinds.TextAttackConfig():
            return 0, config.query_budget or LIBRARY_QUERIES
    return 0, 0


def _queries(config: kinds.AttackConfig, texts: Examples, pace: Pace) -> tuple[float, float]:
    """Distinct sequences for an example: those that all heads share, and those of one head."""
    recipe = import_module(ATTACKS[config.kind]).recipe(config)
    backbone: Any = pace.backbone
    shared, options = [], list[int]()
    for whole in texts.values:
        text, put = side_of(whole, config.side), in_place_of(whole, config.side)
        shared.append(len(set(backbone.tokenize([*map(put, next(search(recipe, text, [0])))]))))
        options += map(len, options_in(recipe, text).values())
    return mean(shared), WORDS_TRIED * mean(options or [0])
