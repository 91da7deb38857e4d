"""What the adapters to torchattacks and TextAttack share."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import numpy as np
import torch

from svib.attacks.base import LibraryAttack
from svib.core.errors import UserError, first_line

CURES = {
    "pyautoattack": "`pip install '.[attacks]'`",
    "torchattacks": "`pip install --no-deps torchattacks==3.5.1`",
    "textattack": (
        "`pip install '.[textattack]' && pip install --no-deps textattack==0.3.11`, or "
        "`python3 run.py --all` before your command. Either needs a C++ compiler"
    ),
}


def require(package: str) -> None:
    if find_spec(package) is None:
        raise UserError(f"{package} is not installed; in svib's clone, run {CURES[package]}")


@contextmanager
def blamed_on(config: LibraryAttack) -> Iterator[None]:
    """The libraries answer unsuitable options or data with errors of any type."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise UserError(
            f"{config.name} from {config.library} failed ({first_line(error)}); "
            "check its options, and what it needs, in `svib docs attacks`"
        ) from error


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """The libraries draw from the global generators, and some attacks reseed them."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    in_use = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(in_use):
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
