"""The `svib` command."""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from svib.bench.catalogue import CASES
from svib.errors import UserError, explained


def parser() -> ArgumentParser:
    root = ArgumentParser("svib", description="Tools around the svib pipeline, which DVC runs.")
    commands = root.add_subparsers(dest="command", required=True)

    about = "list what a run would compute and what is cached, with time, memory and disk"
    plan = commands.add_parser("plan", help=about, description=about)
    plan.add_argument("tasks", metavar="TASK", nargs="*", help="default: those in `run`")
    plan.add_argument("--json", action="store_true", help="print the rows as JSON")

    about = "say whether two commits or experiments differ by more than seed noise"
    compare = commands.add_parser("compare", help=about, description=about)
    compare.add_argument(
        "a",
        metavar="REV_A",
        help="a commit, branch, tag or experiment; for several fine-tuning seeds, a list with "
        "commas or a pattern such as 'plain-*'",
    )
    compare.add_argument(
        "b", metavar="REV_B", nargs="?", default="workspace", help="another (default: workspace)"
    )
    compare.add_argument("--task", help="only this task")
    compare.add_argument(
        "--all", dest="everything", action="store_true", help="also list what is within seed noise"
    )
    compare.add_argument("--json", action="store_true", help="print every test as JSON")

    about = "remove the stored work that no workspace needs"
    prune = commands.add_parser("prune", help=about, description=about)
    prune.add_argument("--dry-run", action="store_true", help="only say how much would go")

    about = "time svib and the tools it replaces on the same inputs, and check that they agree"
    option = commands.add_parser("bench", help=about, description=about).add_argument
    option("cases", metavar="CASE", nargs="*", help=f"any of {', '.join(CASES)} (default: all)")
    option("--out", metavar="FILE", type=Path, help="also write the results as JSON")
    option("--quick", action="store_true", help="small sizes, which only show large changes")
    option("--rounds", metavar="N", type=int, help="of each case (default: 3, or 2 if quick)")
    option("--device", choices=["auto", "cpu", "cuda"], default="auto")
    option(
        "--precision",
        choices=["float32", "tf32", "bfloat16"],
        default="float32",
        help="of our side; the peer keeps float32",
    )
    option("--images", metavar="FOLDER", type=Path, help="with a folder of images for each class")
    option("--texts", metavar="FILE", type=Path, help="a table with `text` and `label`")
    option("--image-model", metavar="MODEL", help="a timm model, as in params.yaml")
    option("--text-model", metavar="MODEL", help="a Hugging Face encoder, as in params.yaml")
    option("--max-tokens", metavar="N", type=int, help="default: all that the model reads")
    option("--random-weights", action="store_true", help="of the real shapes; needs no network")
    return root


def main(arguments: Sequence[str] | None = None) -> None:
    options = vars(parser().parse_args(arguments))
    try:
        with explained():
            import_module(f"svib.commands.{options.pop('command')}").run(**options)
    except UserError as error:
        sys.exit(str(error))
