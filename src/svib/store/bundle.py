"""A stage's entries as a DVC output, so that `dvc pull` fills a colleague's store too.

`index.json` lists the entries with their checksums. Small ones lie in `small.zip`. A large one is
a file of its own, here or among the stage's other outputs, and DVC's cache holds it by its MD5.
"""

import json
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from hashlib import md5
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo
from zlib import error as ZlibError

from ruamel.yaml import YAML
lazy from dvc.config import Config

from svib.core.formats import empty_folder
from svib.store.entries import Store, checksum

INDEX = "index.json"
# A key is a path, and this one comes from someone else.
KEY = re.compile(r"[a-z]+/[0-9a-f]+")
SMALL = "small.zip"
# DVC checks each file at every run, and a study has thousands of small entries.
SMALL_BYTES = 2**18


def write_bundle(
    store: Store, folder: Path, keys: Iterable[str], local: Collection[str], output: Collection[str]
) -> None:
    """Entries in `local` are only listed. Those in `output` are files of other outputs already."""
    empty_folder(folder)
    index: dict[str, dict[str, str] | None] = {}
    with ZipFile(folder / SMALL, "w") as small:
        for key in sorted(keys):
            if key in local:
                index[key] = None
                continue
            content = store.read(key)
            index[key] = {
                "sha256": checksum(content),
                "md5": md5(content, usedforsecurity=False).hexdigest(),
            }
            if key not in output and len(content) < SMALL_BYTES:
                small.writestr(ZipInfo(key), content, ZIP_DEFLATED, compresslevel=1)
            elif key not in output:
                (folder / checksum(content)).write_bytes(content)
    (folder / INDEX).write_bytes(json.dumps(index, indent=0).encode())


def restore_bundle(store: Store, folder: Path) -> None:
    """Put into `store` what it lacks of the last recorded version of `folder`.

    DVC removes a stage's outputs before it runs, so they are read from its cache. What is absent
    or damaged there is left to be computed.
    """
    if (version := _recorded_version(folder)) is None:
        return
    cache = Path(Config(".dvc")["cache"].get("dir", ".dvc/cache"), "files", "md5")

    def cached(digest: str) -> Path:
        return cache / digest[:2] / digest[2:]

    damage = (FileNotFoundError, ValueError, BadZipFile, ZlibError)
    with suppress(*damage):
        files = {f["relpath"]: cached(f["md5"]) for f in json.loads(cached(version).read_bytes())}
        index = json.loads(files[INDEX].read_bytes())
        with ZipFile(files[SMALL]) as small:
            zipped = set(small.namelist())
            for key in (key for key, sums in index.items() if sums and not store.files(key)):
                with suppress(*damage):
                    sums = index[key]
                    content = small.read(key) if key in zipped else cached(sums["md5"]).read_bytes()
                    if checksum(content) == sums["sha256"] and KEY.fullmatch(key):
                        store.put(key, content)


def _recorded_version(folder: Path) -> str | None:
    lock = Path("dvc.lock")
    stages = (YAML(typ="safe").load(lock) or {}).get("stages", {}) if lock.exists() else {}
    outputs = (output for stage in stages.values() for output in stage.get("outs", []))
    return next((o["md5"] for o in outputs if o["path"] == folder.as_posix()), None)
