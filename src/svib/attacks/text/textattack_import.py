"""The one place that imports TextAttack, without flair and without its unasked downloads."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from platformdirs import user_cache_path

from svib.attacks.libraries import require
from svib.attacks.text.lexicon import provide_to_nltk


@contextmanager
def no_nltk_downloads() -> Iterator[None]:
    """TextAttack asks NLTK for corpora whether or not they are there."""
    with patch("nltk.download"):
        yield


@contextmanager
def _without_flair() -> Iterator[None]:
    """flair needs an old transformers. These are the names that TextAttack imports of it."""
    flair = SimpleNamespace(
        data=SimpleNamespace(Sentence=None, Tokenizer=object),
        models=SimpleNamespace(SequenceTagger=None),
    )
    names: dict[str, Any] = {"flair": flair, "flair.data": flair.data, "flair.models": flair.models}
    added = [name for name in names if sys.modules.setdefault(name, names[name]) is names[name]]
    try:
        yield
    finally:
        for name in added:
            del sys.modules[name]


@cache
def import_textattack() -> Any:
    require("textattack")
    provide_to_nltk()
    # This marker says that the first import's downloads are done. It lies in a folder of ours,
    # so that the user's own TextAttack still fetches what it needs.
    folder = user_cache_path("svib") / "textattack"
    folder.mkdir(exist_ok=True)
    (folder / "post_install_check_3").touch()
    # TextAttack points HF_HOME at its own folder, so these must read it first.
    for library in ("huggingface_hub.constants", "datasets"):
        import_module(library)
    with (
        patch.dict(os.environ, TA_CACHE_DIR=str(folder)),
        no_nltk_downloads(),
        _without_flair(),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        textattack = import_module("textattack")
    # It warns, for each head, that it does not know our model's class.
    textattack.shared.utils.logger.setLevel("ERROR")
    return textattack
