"""Images in `<domain>/<class>/` folders, as PACS has them."""

from svib.core.errors import UserError
from svib.data.config import DataConfig
from svib.data.corpus import Corpus
from svib.data.decoding import is_image
from svib.data.locations import existing, files_below
from svib.data.readers.folders import Folder
from svib.data.readers.forms import opened_path
from svib.data.readers.scan import USUAL_SIZE

CURE = (
    "set data.path to a folder of <domain>/<class>/<image>; `svib docs data` says how to get PACS "
    "in that form"
)


def read(config: DataConfig) -> Corpus:
    """Classes are sorted by name, and are the same in any letter case."""
    if config.path is None:
        raise UserError(f"there is no data.path; {CURE}")
    existing(config.path, CURE)
    root = existing(path := opened_path(config.path, config.encoding), CURE)
    files = files_below(root) if root.is_dir() else []
    if not (images := [file for file in files if is_image(file) and file.parent.parts]):
        raise UserError(f"{root} holds no folders of images; {CURE}")
    changes = {"path": path, "size": config.size or USUAL_SIZE, "level": 2}
    folder = Folder(config.model_copy(update=changes), root, files, images)
    labels = folder.rows["label"]
    for file in (file for file in labels.index[labels.isna()] if len(file.parts) < 3):
        raise UserError(f"{root / file} is not two folders below {root}; move it, or {CURE}")
    if not folder.has_twins:
        folder.rows["label"] = labels = labels.str.lower()
    return folder.read(is_asked=True, order=sorted(labels.dropna().unique()))
