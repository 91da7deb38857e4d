"""Which attacks a task makes on which heads."""

from collections.abc import Sequence

from svib.attacks.probe import EXAMPLES, unbounded_attack
from svib.config.attack_list import Attacks
from svib.data.examples import Examples
from svib.steps.attack import Request


def on_validation(attacks: Attacks, deciding: str | None, heads: Sequence[str]) -> list[Request]:
    """The one variant that selects settings, if any does."""
    return [
        Request(name, config.only(position), "val", heads)
        for name, config in attacks.items()
        for position, variant in enumerate(config.variants(name))
        if variant == deciding
    ]


def on_test(
    attacks: Attacks,
    test: Examples,
    heads: Sequence[str],
    selected: Sequence[str],
    mle: Sequence[str],
) -> list[Request]:
    """Each attack, and last the probe of the masking checks."""
    chosen = {"all": heads, "selected": selected}
    most = max(EXAMPLES if each.examples == "all" else each.examples for each in attacks.values())
    probe = unbounded_attack(test, min(EXAMPLES, most), next(iter(attacks.values())))
    return [
        *(
            Request(name, config, "test", chosen[config.heads], mle if config.transfers else ())
            for name, config in attacks.items()
        ),
        Request("unbounded", probe, "probe", selected),
    ]
