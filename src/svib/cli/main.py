"""The `svib` command."""

__lazy_modules__ = ["importlib.metadata"]


import os
import sys
from argparse import SUPPRESS, Action, ArgumentParser, BooleanOptionalAction
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from svib.bench.catalogue import CASES
from svib.core.errors import UserError, explained

DATA = "a folder of images or texts, a table, a .npz file, a zip of one, or hf:OWNER/NAME"


class _Version(Action):
    """Looked up only when asked for, since a checkout that is not installed has none."""

    def __call__(self, parser: ArgumentParser, *given: object, **named: object) -> None:
        print(f"svib {version('svib')}")
        parser.exit()


def parser() -> ArgumentParser:
    root = ArgumentParser("svib", description="Tools around the svib pipeline, which DVC runs.")
    root.add_argument(
        "--version", action=_Version, nargs=0, default=SUPPRESS, help="print the version"
    )
    commands = root.add_subparsers(dest="command", required=True)

    def command(name: str, about: str) -> ArgumentParser:
        return commands.add_parser(name, help=about, description=about)

    init = command(
        "init",
        "write a project that is ready for `dvc repro`, on your data or for the default study",
    )
    init.add_argument("folder", metavar="DIR", type=Path, help="no file in it is overwritten")
    init.add_argument("--data", metavar="PATH", help=DATA)
    init.add_argument(
        "--model",
        help="a timm model, torchvision:NAME, a Hugging Face model, or a folder with one "
        "(default: ResNet-18 or all-MiniLM-L6-v2)",
    )
    about = "read a text model's pytorch_model.bin, as tensors only"
    init.add_argument("--allow-bin", action="store_true", help=about)
    _reading_options(init)

    inspect = command(
        "inspect", "show how data is read: classes, splits, duplicates and what is skipped"
    )
    inspect.add_argument("path", metavar="PATH", help=DATA)
    inspect.add_argument("--json", action="store_true", help="print it all as JSON")
    _reading_options(inspect)

    plan = command(
        "plan", "list what a run would compute and what is cached, with time, memory and disk"
    )
    plan.add_argument("tasks", metavar="TASK", nargs="*", help="default: those in `run`")
    plan.add_argument("--json", action="store_true", help="print the rows as JSON")

    compare = command(
        "compare", "say whether a commit or experiment is better than another, or equivalent"
    )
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

    command("upgrade", "bring a project's dvc.yaml and stages/ up to this version of svib")

    prune = command("prune", "remove the stored work that no workspace needs")
    prune.add_argument("--dry-run", action="store_true", help="only say how much would go")

    option = command(
        "bench", "time svib and the tools it replaces on the same inputs, and check that they agree"
    ).add_argument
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

    docs = command("docs", "print a page of the manual")
    docs.add_argument("page", metavar="PAGE", nargs="?", help="default: list them")
    return root


def _reading_options(command: ArgumentParser) -> None:
    option = command.add_argument_group("reading data; each has a key in params.yaml").add_argument
    about = "the texts' column, by name or number from 1; give two for a pair"
    option("--text", metavar="COLUMN", action="append", help=about)
    option("--label", metavar="COLUMN", help="the labels' column or array, by name or number")
    about = (
        "keep each patient, author or source within one split: a column or array, `folder`, or a "
        "regular expression on a file's path"
    )
    option("--group", metavar="COLUMN", help=about)
    option("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: UTF-8)")
    option("--header", action=BooleanOptionalAction, help="whether a table starts with one")
    about = "whether quotation marks enclose cells, or are plain characters"
    option("--quotes", choices=["csv", "plain"], help=about)
    about = "take each label as it is written: no merging by letter case, and no lists"
    option("--exact-labels", action="store_true", default=None, help=about)
    about = "leave out the examples with this label; repeatable"
    option("--skip-label", metavar="LABEL", action="append", help=about)
    about = "the table or list that labels the images, from their folder; repeatable"
    option("--label-file", metavar="FILE", action="append", help=about)
    option("--level", metavar="N", type=int, help="the level of folders that are the classes")
    option("--white", metavar="N", type=int, help="the value of white in pixels of over 8 bits")
    about = "the configuration of a Hugging Face data set, or the sheet of a workbook"
    option("--subset", metavar="NAME", help=about)
    option("--held-out", metavar="DOMAIN", action="append", help="set a domain aside; repeatable")
    option(
        "--source",
        choices=["images", "texts", "features", "domain_folders"],
        help="only where the layout is ambiguous",
    )


def main(arguments: Sequence[str] | None = None) -> None:
    options = vars(parser().parse_args(arguments))
    try:
        with explained():
            import_module(f"svib.cli.{options.pop('command')}").run(**options)
    except UserError as error:
        sys.exit(str(error))
    except BrokenPipeError:  # As in `svib docs params | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
