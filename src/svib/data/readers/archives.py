"""A download that is still packed. It is unpacked once, into the user's cache."""

import shutil
import tarfile
import tempfile
import zipfile
import zlib
from hashlib import file_digest
from lzma import LZMAError
from pathlib import Path

from svib.core.errors import UserError, first_line
from svib.core.progress import progress
from svib.data.locations import cache_folder

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
DAMAGE = (
    OSError,
    EOFError,
    RuntimeError,
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    LZMAError,
)


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def unpacked(path: Path, encoding: str | None) -> Path:
    """The folder, which may start with `~`. `encoding` is also that of a zip's names."""
    names = encoding if encoding and "a".encode(encoding) == b"a" else "utf-8"
    with path.open("rb") as file:
        folder = cache_folder("archives", f"{file_digest(file, 'sha256').hexdigest()[:32]}-{names}")
    if (target := folder.expanduser()).exists():
        return folder
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        try:
            _unpack(path, draft := Path(scratch, "new"), names)
            # Kaggle packs each part once more.
            for inner in [
                file for file in draft.rglob("[!.]*") if is_archive(file) and file.is_file()
            ]:
                _unpack(inner, inner.parent / inner.name.partition(".")[0], names)
                inner.unlink()
        except UnicodeDecodeError:
            raise UserError(
                f"the names in {path} are not {names}; name their encoding in --encoding or "
                "data.encoding, such as cp437, or unpack it yourself"
            ) from None
        except DAMAGE as error:
            cure = "download it again, or unpack it yourself"
            raise UserError(f"cannot unpack {path} ({first_line(error)}); {cure}") from error
        if not target.exists():  # Another process may have been quicker.
            draft.rename(target)
    return folder


def _unpack(path: Path, folder: Path, names: str) -> None:
    """Both libraries keep a member inside `folder`."""
    folder.mkdir(exist_ok=True)
    if path.suffix.lower() != ".zip":
        with tarfile.open(path) as archive:
            archive.extractall(folder, filter="data")
        return
    with zipfile.ZipFile(path, metadata_encoding=names) as packed:
        size = sum(member.file_size for member in packed.infolist())
        if size > shutil.disk_usage(folder).free:
            raise UserError(f"{path} unpacks to {size:,} bytes, too many for {folder}; make room")
        with progress(f"unpacking {path.name}", size) as advance:
            for member in packed.infolist():
                member.filename = member.filename.replace("\\", "/")  # As PowerShell writes them.
                packed.extract(member, folder)
                advance(member.file_size)
