"""The cases, their sizes and their targets. It imports nothing heavy, for `svib --help`."""

from typing import Any, NamedTuple


class Size(NamedTuple):
    """One round's work. `length` counts the steps of training or of an attack. The peer takes
    `peer_heads` of the heads."""

    heads: int = 0
    examples: int = 0
    length: int = 0
    peer_heads: int = 1


class Entry(NamedTuple):
    builder: str
    target: float
    quick: Size
    cpu: Size
    gpu: Size
    gpu_target: float | None = None

    def size(self, settings: Any) -> Size:
        return self.quick if settings.quick else self.gpu if settings.device == "cuda" else self.cpu


TEXT, IMAGE = "text_attacks.TextAttackCase", "image_attacks."
TRAIN, EXTRACT, MIRO = "training.TrainingCase", "extraction.", "tuning."
# At most 1.5 times the peer's time.
SLOWER = 1 / 1.5

CASES = {
    "pwws": Entry(TEXT, 40, Size(50, 1), Size(50, 2, 0, 2), Size(50, 1), 40),
    "deepwordbug": Entry(TEXT, 15, Size(50, 2), Size(50, 4, 0, 2), Size(50, 2)),
    "pwws_one_head": Entry(TEXT, 2, Size(1, 1), Size(1, 2), Size(1, 1)),
    "fgs": Entry(IMAGE + "FgsCase", 3, Size(50, 16), Size(50, 5), Size(50, 32)),
    "pgd": Entry(IMAGE + "PgdCase", 3, Size(10, 16, 5), Size(10, 8, 10), Size(10, 32, 10)),
    "cw": Entry(IMAGE + "CwCase", 2, Size(10, 3, 10), Size(10, 2, 20), Size(10, 4, 20)),
    "train_small": Entry(TRAIN, 6, Size(50, 0, 200), Size(50, 0, 1000), Size(50, 0, 1000)),
    "train_imdb": Entry(TRAIN, 3, Size(14, 0, 100), Size(28, 0, 500), Size(140, 0, 1000), 50),
    "train_imagenet": Entry(TRAIN, 3, Size(1, 0, 40), Size(4, 0, 200), Size(140, 0, 400), 10),
    "extract_images": Entry(EXTRACT + "Images", 2, Size(0, 32), Size(0, 128), Size(0, 1024)),
    "extract_text": Entry(EXTRACT + "Texts", 2, Size(0, 16), Size(0, 64), Size(0, 1024)),
    "miro_step": Entry(
        MIRO + "Images", SLOWER, Size(0, 8, 2), Size(0, 16, 2), Size(0, 96, 10), SLOWER
    ),
    "miro_step_text": Entry(
        MIRO + "Texts", SLOWER, Size(0, 8, 4), Size(0, 32, 20), Size(0, 32, 20), SLOWER
    ),
}
