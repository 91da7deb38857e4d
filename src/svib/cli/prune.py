"""`svib prune`."""

from svib.core.paths import project_folder
from svib.store.entries import Store, store_folder
from svib.store.needs import Tally, prune


def run(dry_run: bool) -> None:
    project = project_folder()
    store = Store(store_folder(project))
    removed, kept = prune(store, project, dry_run)
    verbs = ("would remove", "keep") if dry_run else ("removed", "kept")
    print(f"{store.root}: {verbs[0]} {_amount(removed)}, and {verbs[1]} {_amount(kept)}")


def _amount(tally: Tally) -> str:
    return f"{tally.entries} entries ({tally.size / 2**20:,.1f} MiB)"
