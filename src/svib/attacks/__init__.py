"""Attacks propose adversarial examples; the evaluator judges them."""

from svib.core.plugins import Registry

ATTACKS = Registry(
    "ATTACK",
    "attack",
    {
        "distance": "svib.attacks.distance.attack",
        "fgs": "svib.attacks.image.fgs",
        "fgs_paper": "svib.attacks.image.fgs_paper",
        "pgd": "svib.attacks.image.pgd",
        "autoattack": "svib.attacks.image.autoattack",
        "cw": "svib.attacks.image.cw",
        "torchattacks": "svib.attacks.image.torchattacks",
        "deepwordbug": "svib.attacks.text.deepwordbug",
        "pwws": "svib.attacks.text.pwws",
        "textattack": "svib.attacks.text.textattack",
    },
)
