"""A task's `data` section."""

from svib.config.section import Count, Section, Seed


class DataConfig(Section):
    source: str
    train: Count
    val: Count
    test: Count
    seed: Seed = 0
