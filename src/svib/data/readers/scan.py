"""One pass over the user's image files: their faults, size, depth and copies."""

from collections.abc import Callable, Sequence

import numpy as np

from svib.core.errors import UserError
from svib.data.config import DataConfig
from svib.data.decoding import CropSettings, deep_values, is_deep, opened, shown
from svib.data.depth import Span, about, white_of
from svib.data.image_files import ImageFiles, each_file, file_digest
from svib.data.locations import check_name, located
from svib.data.readers.same_images import Signature, originals

USUAL_SIZE = 224


def scan_images(
    config: DataConfig, folder: str, files: Sequence[str]
) -> tuple[ImageFiles, int, list[str]]:
    """With their median short side, and remarks. Small images keep their size, and are enlarged
    inside the classifier."""
    if not files:
        raise UserError(f"{config.path} has no labelled images; check what names the labels")
    root, digests, remarks = located(folder), dict[str, str](), []
    cropping = CropSettings(USUAL_SIZE, upright=True)
    spans: dict[str, dict[str, Span]] = {"white": {}, "float_white": {}}

    def look(file: str, has_scale: bool = False) -> Signature | None:
        check_name(file)
        with opened(root / file) as image:
            digests[file] = file_digest(root / file)
            if has_scale or not is_deep(image):
                return Signature.of(shown(image, cropping), image.format in ("JPEG", "MPO"))
            values = deep_values(image)
        spans["float_white" if values.dtype.kind == "f" else "white"][file] = Span.of(values)
        return None

    found = _of_all("checking images", look, files)
    for key, of_kind in spans.items():
        if of_kind:
            white = _white(config, of_kind)
            cropping = cropping._replace(**{key: white})  # type: ignore[arg-type]
            remarks += [about(white, max(span.high for span in of_kind.values()))] * (
                not config.white
            )
    deep = [file for file in files if found[file] is None]
    found |= _of_all("scaling images", lambda file: look(file, has_scale=True), deep)
    looks = list(filter(None, found.values()))
    side = int(np.median([min(each.size) for each in looks]))
    cropping = cropping._replace(
        size=config.size or min(USUAL_SIZE, side),
        resize=config.resize,
        interpolation=config.interpolation or cropping.interpolation,
        crop=config.crop or cropping.crop,
    )
    copies = originals(root, files, looks, cropping)
    return ImageFiles(folder, np.array(files, object), cropping, digests, copies), side, remarks


def _white(config: DataConfig, spans: dict[str, Span]) -> int:
    try:
        return config.white or white_of(spans.values())
    except ValueError as error:
        worst = min(spans, key=lambda file: (spans[file].low >= 0, -spans[file].high, file))
        raise UserError(
            f"{config.path} holds no pixels: {error}, as in {worst}; undo any normalisation, or "
            "give the value of white in --white or data.white"
        ) from None


def _of_all[Found](
    label: str, read: Callable[[str], Found], files: Sequence[str]
) -> dict[str, Found]:
    """Stops unless every file can be read, and then names them all."""
    faults = {}

    def tried(file: str) -> list[Found]:
        try:
            return [read(file)]
        except UserError as fault:
            faults[file] = fault
            return []

    found = dict(zip(files, each_file(label, tried, files), strict=True))
    if faults:
        first, *others = (file for file in files if file in faults)
        more = f". Nor can {len(others)} more be used: {', '.join(others[:10])}" * bool(others)
        raise UserError(f"{faults[first]}{more}")
    return {file: result for file, (result,) in found.items()}
