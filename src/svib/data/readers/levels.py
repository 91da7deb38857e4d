"""What the folders above each file mean: a split, a class, a domain, or nothing."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from svib.data.readers.labels import SPLIT_WORDS, folded, split_named

IMAGES = ("images", "image", "imgs", "img", "jpegimages")
CONTAINERS = (*IMAGES, "data", "files", "photos", "pictures")
# Beside a folder of images, these hold pictures about them.
MASKS = re.compile(r"(?i).*(mask|annotation|segmentation|trimap|ground.?truth).*|labels?")
# Folders that only share the files out.
BATCH = re.compile(r"(?i)(.*[ _-])?(batch|part|chunk|shard|fold|images?|disk)[ _-]?\d+")
UNLABELLED = ("unsup", "unsupervised", "unlabeled", "unlabelled")

Trails = dict[Path, tuple[str, ...]]
"""For each example's file, the folders above it that have not been accounted for."""


class Levels(NamedTuple):
    """`trails` lacks the `masks`, and the files that lie beside the folders of splits."""

    splits: dict[Path, str]
    trails: Trails
    masks: set[Path]


def levels(files: Collection[Path]) -> Levels:
    trails, masks = _without_containers({file: file.parent.parts for file in files})
    loose = {file: trail for file, trail in trails.items() if not trail}
    splits, trails = _splits(_unwrapped({f: t for f, t in trails.items() if t}))
    parts = defaultdict[str, Trails](dict)
    for file, trail in trails.items():
        parts[splits.get(file, "train")][file] = trail
    trails |= _unwrapped(parts.pop("train", {}))
    classes = {folded(t[0]) for f, t in trails.items() if t and splits.get(f, "train") == "train"}
    for part in parts.values():
        trails |= (part := _unwrapped(part, classes))
        # Loaders that want a folder for each class make people put test files in one.
        tops = {folded(trail[0]) for trail in part.values() if trail}
        if len(tops) == 1 and not tops & classes and ({"unknown"} == tops or split_named(*tops)):
            trails |= dict.fromkeys(part, ())
    trails = {f: () if t and t[0].lower() in UNLABELLED else t for f, t in trails.items()}
    return Levels(splits, trails | ({} if splits else loose), masks)


def inner_names(trails: Trails) -> dict[Path, tuple[str, ...]]:
    """Each trail below its first folder, without the folders that only wrap others."""
    by_top = defaultdict[str, Trails](dict)
    for file, trail in trails.items():
        if trail:
            by_top[trail[0]][file] = trail[1:]
    return {file: trail for branch in by_top.values() for file, trail in _unwrapped(branch).items()}


def _without_containers(trails: Trails) -> tuple[Trails, set[Path]]:
    """A folder such as `images` says nothing where it is the only one, masks aside."""
    inside = defaultdict[tuple[str, ...], set[str]](set)
    for trail in set(trails.values()):
        for depth, name in enumerate(trail):
            inside[trail[:depth]].add(name)
    masks = {
        (*parent, name)
        for parent, names in inside.items()
        if any(name.lower() in IMAGES for name in names)
        for name in filter(MASKS.fullmatch, names)
    }
    for *parent, name in masks:
        inside[tuple(parent)].remove(name)
    cleaned = {
        trail: tuple(
            name
            for depth, name in enumerate(trail)
            if name.lower() not in CONTAINERS or len(inside[trail[:depth]]) > 1
        )
        for trail in set(trails.values())
        if not any(trail[: depth + 1] in masks for depth in range(len(trail)))
    }
    kept = {file: cleaned[trail] for file, trail in trails.items() if trail in cleaned}
    return kept, trails.keys() - kept.keys()


def _unwrapped(trails: Trails, classes: Collection[str] = ()) -> Trails:
    """Without the one folder around all others, as unpacking leaves it."""
    while len(tops := {trail[0] for trail in trails.values() if trail}) == 1:
        if folded(*tops) in classes or min(len(trail) for trail in trails.values() if trail) < 2:
            break
        trails = {file: trail[1:] for file, trail in trails.items()}
    return trails


def _splits(trails: Trails) -> tuple[dict[Path, str], Trails]:
    """Each file's split, if there are folders for them, and the trails without those folders."""
    distinct = set(trails.values())
    tops = {trail[0]: split_named(trail[0]) for trail in distinct}
    # A class of vehicles may be called train, but it then holds its images itself.
    deep = any(len(trail) > 1 and tops[trail[0]] == "train" for trail in distinct)
    if (deep and sum(map(bool, tops.values())) > 1) or all(tops.values()):
        level = 0
    elif all(len(trail) > 1 and trail[1].lower() in SPLIT_WORDS for trail in distinct):
        level = 1
    else:
        return {}, trails
    named = {trail: split_named(trail[level]) for trail in distinct}
    splits = {file: name for file, trail in trails.items() if (name := named[trail])}
    return splits, {file: trails[file][:level] + trails[file][level + 1 :] for file in splits}
