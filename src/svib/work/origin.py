"""The log of where work was computed. It lies in the store, so that it dirties no result."""

import json
import os
import platform
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

PACKAGES = ("torch", "numpy", "timm", "transformers")


def record_origin(store: Path, stage: str) -> None:
    import torch

    line = {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "stage": stage,
        "experiment": os.environ.get("DVC_EXP_NAME"),
        "slurm_job": os.environ.get("SLURM_JOB_ID"),
        "host": platform.node(),
        "system": platform.platform(),
        "cpu": torch.backends.cpu.get_cpu_capability(),
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_initialized() else None,
        "python": platform.python_version(),
        **{name: version(name) for name in PACKAGES},
    }
    with (store / "runs.jsonl").open("ab") as log:
        log.write(json.dumps(line).encode() + b"\n")
