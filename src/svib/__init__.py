"""Train, attack and compare information-bottleneck heads on a frozen backbone."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from svib.api.heads import Heads as Heads
    from svib.api.heads import train_heads as train_heads
    from svib.api.layer import Bottleneck as Bottleneck
    from svib.api.layer import bottleneck_loss as bottleneck_loss
    from svib.api.loading import load_classifier as load_classifier
    from svib.api.loading import load_heads as load_heads
    from svib.api.results import Results as Results
    from svib.api.results import load_results as load_results
    from svib.bound import barber_agakov as barber_agakov
    from svib.bound import fitted_bound as fitted_bound
    from svib.errors import UserError as UserError
    from svib.heads.loss import Step as Step

_NAMES = {
    "api.heads": ["Heads", "train_heads"],
    "api.layer": ["Bottleneck", "bottleneck_loss"],
    "api.loading": ["load_classifier", "load_heads"],
    "api.results": ["Results", "load_results"],
    "bound": ["barber_agakov", "fitted_bound"],
    "errors": ["UserError"],
    "heads.loss": ["Step"],
}

if not TYPE_CHECKING:
    __all__ = [name for names in _NAMES.values() for name in names]

    def __getattr__(name: str) -> Any:
        # Imported on first use, so that stages which only read tables never load torch.
        for module, names in _NAMES.items():
            if name in names:
                return getattr(import_module(f"svib.{module}"), name)
        raise AttributeError(f"module 'svib' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
