"""`svib inspect`."""

import json as jsonlib
import sys
from contextlib import redirect_stdout
from typing import Any

from svib.cli.reading import Reading


def run(path: str, json: bool, **options: Any) -> None:
    with redirect_stdout(sys.stderr):
        reading = Reading(path, options)
        for remark in reading.corpus.remarks if json else ():
            print(remark)
    print(jsonlib.dumps(reading.summary(), indent=1) if json else reading.describe())
