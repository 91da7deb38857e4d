"""The one error that users are meant to see."""

import errno
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper

FULL = re.compile(r"No space left on device|quota exceeded|\d+ requested and \d+ written")


class UserError(Exception):
    """Bad input. The message is one line that names the cause and the cure."""


@contextmanager
def explained() -> Iterator[None]:
    """A full disk is for the user to mend, wherever it shows."""
    if isinstance(sys.stdout, TextIOWrapper):  # It may lack the letters of a class's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    except Exception as error:
        if not _is_of_full_disk(error):
            raise
        raise UserError(
            "the disk is full; make room (`svib prune` and `dvc gc` can) and run again, "
            "which goes on from the work that is finished"
        ) from error


def _is_of_full_disk(error: BaseException | None) -> bool:
    """Libraries wrap it in errors of their own, and NumPy only says that it wrote too little."""
    while error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or FULL.search(str(error)):
            return True
        error = error.__cause__ or error.__context__
    return False


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote inside one of ours."""
    lines = (line.strip() for line in str(error).splitlines())
    return next((line for line in lines if line.strip("*")), type(error).__name__)
