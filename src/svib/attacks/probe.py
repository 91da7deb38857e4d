"""The attack with all but no budget, which the masking checks read."""

from svib.config.attacks import AttackConfig, DeepWordBugConfig, PgdConfig

EXAMPLES = 20


def unbounded_attack(inputs: str) -> AttackConfig:
    if inputs == "text":
        return DeepWordBugConfig(
            max_edits=10**6, score="margin", examples=EXAMPLES, heads="selected"
        )
    return PgdConfig(epsilon=(1.0,), steps=20, keep=0, examples=EXAMPLES, heads="selected")
