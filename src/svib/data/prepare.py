"""A task's splits."""

import pandas as pd

from svib.core.errors import UserError
from svib.data.config import DataConfig
from svib.data.duplicates import find_duplicates
from svib.data.examples import Dataset
from svib.data.notes import notes
from svib.data.sources import SOURCES, USER_SOURCES
from svib.data.splits import split


def prepare(config: DataConfig, where: str) -> tuple[Dataset, int]:
    """With the number of duplicates that were dropped. `where` names `config` in messages."""
    try:
        corpus = SOURCES[config.source].read(config)
    except UserError as error:
        raise UserError(f"{where}: {error}") from error
    splits, dropped = split(corpus, config, where)
    found = notes(
        corpus,
        find_duplicates(corpus) if config.source in (*USER_SOURCES, "domain_folders") else None,
    )
    groups = None if corpus.groups is None else pd.Series(corpus.groups)
    about = config.held_out or (), (*found, *corpus.remarks), groups, corpus.white
    return Dataset(corpus.classes, splits, *about), dropped
