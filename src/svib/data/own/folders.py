"""Images or `.txt` files in a folder for each class, with or without folders for the splits."""

from dataclasses import replace
from pathlib import Path

from svib.config.data import DataConfig
from svib.data.corpus import Corpus, Skipped
from svib.data.labels import SPLIT_WORDS, split_named
from svib.data.own.assembly import assembled, checked_texts, of_photos
from svib.data.pictures import is_photo
from svib.data.places import read_text
from svib.errors import UserError

UNLABELLED = ("unsup", "unsupervised", "unlabeled", "unlabelled")

Trails = dict[Path, tuple[str, ...]]
"""For each example's file, the folders above it that have not been accounted for."""


def examples_among(files: list[Path], inputs: str | None) -> tuple[str, list[Path]]:
    """`image` or `text`, whichever most files inside folders are, and those files."""
    inside = [file for file in files if len(file.parts) > 1]
    kinds = {
        "image": [file for file in inside if is_photo(file)],
        "text": [file for file in inside if file.suffix.lower() == ".txt"],
    }
    kind = inputs if inputs and kinds.get(inputs) else max(kinds, key=lambda k: len(kinds[k]))
    return kind, kinds[kind]


def read(config: DataConfig, root: Path, files: list[Path], inputs: str | None) -> Corpus:
    """`files` are all that lies below `root`, relative to it."""
    kind, examples = examples_among(files, inputs)
    trails = {file: file.parent.parts for file in examples}
    while len({trail[0] for trail in trails.values()}) == 1 < min(map(len, trails.values())):
        trails = {file: trail[1:] for file, trail in trails.items()}  # As unpacking leaves it.
    splits, trails = _splits(trails)
    labels = {
        file: trail[0]
        for file, trail in trails.items()
        if trail and trail[0].lower() not in UNLABELLED
    }
    if not labels:
        raise UserError(
            f"{root} has no folders of classes; put each file in one named after its class"
        )
    if inputs is None and kind == "image" and not splits:
        _refuse_domains(root, trails)

    def assemble(values: object) -> Corpus:
        return assembled(values, labels.values(), [splits.get(file, "train") for file in labels])

    paths = list(labels)
    if kind == "image":
        corpus = of_photos(config, str(config.path), [file.as_posix() for file in paths], assemble)
    else:
        texts = (read_text(root / file) for file in paths)
        corpus = assemble(checked_texts(texts, lambda place: str(root / paths[place])))
    return replace(corpus, skipped=skipped(root, [f for f in files if f not in labels], kind))


def skipped(root: Path, files: list[Path], kind: str) -> tuple[Skipped, ...]:
    def reason(file: Path) -> str:
        if (root / file).is_dir():
            return "an empty folder"
        if is_photo(file) if kind == "image" else file.suffix.lower() == ".txt":
            return "not in the folder of a class"
        return "not an image of a known format" if kind == "image" else "not a .txt file"

    return tuple(Skipped(file.as_posix(), reason(file)) for file in files)


def _splits(trails: Trails) -> tuple[dict[Path, str], Trails]:
    """Each file's split, if there are folders for them, and the trails without those folders."""
    tops = {trail[0] for trail in trails.values()}
    # A class of vehicles may be called train, but it then holds its images itself.
    deep = any(len(trail) > 1 and split_named(trail[0]) == "train" for trail in trails.values())
    if (deep and sum(map(bool, map(split_named, tops))) > 1) or all(map(split_named, tops)):
        level = 0
    elif all(len(trail) > 1 and trail[1].lower() in SPLIT_WORDS for trail in trails.values()):
        level = 1
    else:
        return {}, trails
    splits = {file: name for file, trail in trails.items() if (name := split_named(trail[level]))}
    return splits, {file: trails[file][:level] + trails[file][level + 1 :] for file in splits}


def _refuse_domains(root: Path, trails: Trails) -> None:
    inner: dict[str, set[str]] = {}
    for top, *below in trails.values():
        inner.setdefault(top, set()).update(name.lower() for name in below[:1])
    if len(inner) > 1 and len(shared := set.intersection(*inner.values())) > 1:
        raise UserError(
            f"each folder in {root} holds {', '.join(sorted(shared)[:3])}, so either level may be "
            "the classes; add --source domain_folders for the inner one, or --source images for "
            "the outer one"
        )
