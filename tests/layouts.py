"""Tiny copies of the paper's data sets, in their real layouts."""

import shutil
import tarfile

import numpy as np
from PIL import Image
from scipy.io import savemat

# ImageNet's class, and the devkit's own id, which is in another order.
SYNSETS = {"n01440764": (0, 3), "n02102040": (217, 1), "n03445777": (574, 2)}
DEVKIT = "ILSVRC2012_devkit_t12"
DOMAINS = ("art_painting", "cartoon", "photo", "sketch")
HOSTILE = "<script>alert(1)</script> $x$ 50%_a \\end{document} |"


def imagenet(root, layout="folders", train=6, val=2):
    """`layout` is how the validation images get their labels."""
    random, truth = np.random.default_rng(0), [*SYNSETS] * val

    def photo(path, synset):
        pixels = random.integers(0, 80, (*random.integers(40, 90, 2), 3), np.uint8)
        pixels[..., list(SYNSETS).index(synset)] += 150
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path, "JPEG")

    images = root / "ILSVRC/Data/CLS-LOC" if layout == "kaggle" else root
    for synset in SYNSETS:
        for number in range(train):
            photo(images / "train" / synset / f"{synset}_{number}.JPEG", synset)
    names = [f"ILSVRC2012_val_{number + 1:08}" for number in range(len(truth))]
    for name, synset in zip(names, truth, strict=True):
        photo(images / "val" / (synset if layout == "folders" else "") / f"{name}.JPEG", synset)
    if layout == "kaggle":
        rows = (f"{n},{synset} 1 2 3 4 \n" for n, synset in zip(names, truth, strict=True))
        (root / "LOC_val_solution.csv").write_text("ImageId,PredictionString\n" + "".join(rows))
    elif layout != "folders":
        (data := root / DEVKIT / "data").mkdir(parents=True)
        rows = sorted((own, synset, "words") for synset, (_, own) in SYNSETS.items())
        fields = [(name, object) for name in ("ILSVRC2012_ID", "WNID", "words")]
        savemat(data / "meta.mat", {"synsets": np.array(rows, fields)[:, None]})
        ids = "".join(f"{SYNSETS[synset][1]}\n" for synset in truth)
        (data / "ILSVRC2012_validation_ground_truth.txt").write_text(ids)
    if layout == "packed devkit":
        with tarfile.open(root / f"{DEVKIT}.tar.gz", "w:gz") as archive:
            archive.add(root / DEVKIT, DEVKIT)
        shutil.rmtree(root / DEVKIT)
    return root


def acl_imdb(root, train, test):
    """From pairs of a label and a text."""
    for split, reviews in {"train": train, "test": test}.items():
        for number, (label, text) in enumerate(reviews):
            (folder := root / split / ("neg", "pos")[label]).mkdir(parents=True, exist_ok=True)
            (folder / f"{number}_{1 + 8 * label}.txt").write_bytes(text.encode())
        (root / split / "urls_pos.txt").write_text("not a review")
    (root / "train/unsup").mkdir()
    (root / "train/unsup/0_0.txt").write_text("It has no label.")
    return root


def mnist(path, train, test):
    """From examples."""
    parts = {"train": train, "test": test}
    arrays = {f"x_{name}": part.values[:, 0] for name, part in parts.items()}
    np.savez(path, **arrays, **{f"y_{n}": p.labels.astype(np.uint8) for n, p in parts.items()})
    return path


def pacs(root, each):
    """Two of its classes, told apart by their stripes. Each domain has a tint."""
    random = np.random.default_rng(0)
    for tint, domain in enumerate(DOMAINS):
        for label, name in enumerate(["dog", "house"]):
            (folder := root / domain / name).mkdir(parents=True)
            for number in range(each):
                pixels = random.integers(0, 100, (32, 32, 3), np.uint8)
                pixels[np.indices((32, 32))[label] % 8 < 4] += 100
                pixels[..., tint % 3] += 50
                Image.fromarray(pixels).save(folder / f"{number}.png")
    return root


def class_folders(root, names, each, seed=0):
    random = np.random.default_rng(seed)
    for name in names:
        (root / name).mkdir(parents=True)
        for number in range(each):
            pixels = random.integers(0, 256, (32, 40, 3), np.uint8)
            Image.fromarray(pixels).save(root / name / f"{number}.png")
    return root
