"""Train, attack and compare information-bottleneck heads on a frozen backbone."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from svib.bound import barber_agakov, fitted_bound
    from svib.loading import load_classifier

__all__ = ["barber_agakov", "fitted_bound", "load_classifier"]
_MODULES = {"barber_agakov": "bound", "fitted_bound": "bound", "load_classifier": "loading"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that stages which only read tables never load torch.
    if name in _MODULES:
        return getattr(import_module(f"svib.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'svib' has no attribute {name!r}")
