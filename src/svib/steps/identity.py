"""What stands for examples and for a backbone in a key."""

from pathlib import Path
from typing import Any

from svib.data.examples import Examples
from svib.formats import read_manifest
from svib.store.keys import Fingerprints, array_digest


def of_examples(examples: Examples) -> list[str]:
    return [array_digest(part) for part in (examples.ids, examples.labels, examples.contents())]


def of_model(fingerprints: Fingerprints, model: str) -> dict[str, str]:
    """The files of a local model. One from the hub has its commit in its settings."""
    return fingerprints.folder(Path(model)) if Path(model).is_dir() else {}


def of_backbone(fingerprints: Fingerprints, folder: Path) -> list[Any]:
    model = read_manifest(folder)["backbone"]["model"]
    return [fingerprints.folder(folder), of_model(fingerprints, model)]
