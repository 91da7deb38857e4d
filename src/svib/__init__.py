"""Train, attack and compare information-bottleneck heads on a frozen backbone."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from svib.loading import load_classifier

__all__ = ["load_classifier"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that stages which only read tables never load torch.
    if name == "load_classifier":
        from svib.loading import load_classifier

        return load_classifier
    raise AttributeError(f"module 'svib' has no attribute {name!r}")
