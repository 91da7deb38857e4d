"""`svib bench`."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from svib.bench import inputs
from svib.bench.case import ALONE, Settings
from svib.bench.catalogue import CASES
from svib.bench.race import race
from svib.core.errors import UserError
from svib.core.progress import progress
from svib.core.section import choices
from svib.core.text import text_table
from svib.numerics.devices import resolve_device


def run(
    cases: list[str], out: Path | None, device: str, rounds: int | None, **options: Any
) -> None:
    for name in cases:
        if name not in CASES:
            raise UserError(f"no case is named {name}; {choices(name, CASES)}")
    rounds = (2 if options["quick"] else 3) if rounds is None else rounds
    rows: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory(prefix="svib-bench-") as scratch:
        settings = Settings(
            Path(scratch), resolve_device(device, "--device"), rounds=rounds, **options
        )
        _check(settings, out)
        for name in dict.fromkeys(cases or CASES):
            with progress(name, 1) as advance:
                rows += race(name, settings, advance)
            # After each case, so that a run that is stopped keeps what it has measured.
            if out:
                out.write_text(json.dumps(rows, indent=1) + "\n")
    print(describe(rows))
    if differing := dict.fromkeys(row["case"] for row in rows if not row["agree"]):
        sys.exit(f"our results differ from the peer's in {', '.join(differing)}")


def _check(settings: Settings, out: Path | None) -> None:
    """Before any long work."""
    if settings.rounds < 1:
        raise UserError("--rounds should be at least 1")
    if settings.max_tokens is not None and settings.max_tokens < 3:
        raise UserError("--max-tokens should be at least 3")
    if settings.random_weights and (settings.image_model or settings.text_model):
        raise UserError("--random-weights stands in for the default models; do not name one too")
    if out and (out.is_dir() or not out.parent.is_dir()):
        raise UserError(f"cannot write {out}; name a file in a folder that exists")
    if settings.texts:
        inputs.texts(settings)
    if settings.images:
        inputs.image_paths(settings)


def describe(rows: list[dict[str, Any]]) -> str:
    header = ["case", "peer", "ratio (range)", "target", "our s", "over floor", "GiB: ours, peer"]
    cells = [
        [
            row["case"],
            row["peer"],
            "{ratio:.2f} ({ratio_low:.2f} to {ratio_high:.2f})".format(**row),
            f"{row['target']:.2g}{' missed' * (row['ratio'] < row['target'])}"
            if row["target"]
            else "",
            f"{row['seconds']:.2f}",
            f"{row['over_floor']:.2f}",
            "{peak_gib:.1f}, {peer_peak_gib:.1f}".format(**row),
        ]
        for row in rows
    ]
    notes = []
    for row in rows:
        scaled = "; {heads} heads, the peer timed on {peer_heads} and scaled".format(**row)
        verdict = "Agrees with" if row["agree"] else "DIFFERS from"
        work = row["work"] + (scaled if row["heads"] > row["peer_heads"] else "")
        notes.append(f"- {row['case']}: {work}. {verdict} {row['peer']}: {row['agreement']}.")
    if any(row["peer"] == ALONE for row in rows):
        notes.append(
            f"- '{ALONE}' is our own attack on the stock model. It stands in for a library that "
            "is not installed; `python3 run.py --all svib bench` has them all."
        )
    lead = "On {device} in {precision}, {rounds} rounds. A ratio is the peer's time over ours."
    quick = " Quick sizes are too small for the targets." * rows[0]["quick"]
    return "\n\n".join(
        [lead.format(**rows[0]) + quick, text_table([header, *cells]), "\n".join(notes)]
    )
