"""The `svib` command."""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib import import_module

from svib.errors import UserError, explained


def parser() -> ArgumentParser:
    root = ArgumentParser("svib", description="Tools around the svib pipeline, which DVC runs.")
    commands = root.add_subparsers(dest="command", required=True)

    about = "say whether two commits or experiments differ by more than seed noise"
    compare = commands.add_parser("compare", help=about, description=about)
    compare.add_argument("a", metavar="REV_A", help="a commit, branch, tag or experiment")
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
    return root


def main(arguments: Sequence[str] | None = None) -> None:
    options = vars(parser().parse_args(arguments))
    try:
        with explained():
            import_module(f"svib.commands.{options.pop('command')}").run(**options)
    except UserError as error:
        sys.exit(str(error))
