"""Writing small data sets as people save them, and reading them back."""

import shutil
import zlib

import numpy as np
from PIL import Image

from svib.data.config import DataConfig
from svib.data.pairs import sides
from svib.data.readers import forms

USER_SOURCES = {"pool": "train", "val": "val", "test": "test"}


def saved(folder, name, content):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def delimited(rows, separator="\t"):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def noise(key, side=8):
    return np.random.default_rng(zlib.crc32(str(key).encode())).integers(
        0, 256, (side, side, 3), np.uint8
    )


def picture(path, key=None):
    """Losslessly, whatever its extension."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(noise(path if key is None else key)).save(path, "PNG")


def packed(folder, form="zip"):
    return shutil.make_archive(str(folder), form, folder.parent, folder.name)


def corpus_at(path, **keys):
    return forms.read(DataConfig(source="", path=str(path), **keys))


def contents(path, by_name=False, **keys):
    """Each example as its split, its class and its input: a text, a pair, a file or bytes."""
    corpus, found = corpus_at(path, **keys), []
    for name, part in corpus.parts.items():
        if part.is_text:
            values = [tuple(sides(text)) if part.is_paired else text for text in part.values]
        elif by_name:
            values = [file.rpartition("/")[2] for file in part.values.files]
        else:
            values = [row.tobytes() for row in np.asarray(part.values)]
        found += [
            (USER_SOURCES[name], corpus.classes[c], v)
            for c, v in zip(part.labels, values, strict=True)
        ]
    return sorted(found)
