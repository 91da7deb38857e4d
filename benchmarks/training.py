"""The bank against a plain one-head loop, on random features of the real shapes.

    python benchmarks/training.py [--device cuda]

In each of three rounds we train the whole grid, and the peer one head of another objective.
Both times include setting the heads up. Agreement of the two is a test, in tests/test_heads.py.
"""

import argparse
import statistics
import time
from functools import partial

import torch
from plain import PlainHead, train_plainly
from torch.utils.data import DataLoader, TensorDataset

from svib.config.heads import GridConfig, HeadConfig, TrainConfig
from svib.devices import open_device
from svib.heads.draws import initial_weights
from svib.heads.training import TrainingSet, train_grid

DEFAULT_GRID = {
    "vib": {"beta": [1e-3, 0.01, 0.1]},
    "vceb": {"rho": [1, 3, 5]},
    "svib": {"beta": [1e-3, 0.01, 0.1], "lambda": [1]},
}
PAPER_GRID = {
    "vib": {"beta": [1e-4, 5e-4, 1e-3, 5e-3, 0.01, 0.05, 0.1, 0.5]},
    "vceb": {"rho": [1, 2, 3, 4, 5, 6, 7]},
    "svib": {"beta": [1e-4, 1e-3, 0.01, 0.1], "lambda": [1, 2, 3]},
}
# Width, classes, batch size, grid, and steps on a CPU and on a GPU.
CASES = {
    "reviews": (128, 2, 64, DEFAULT_GRID, 400, 1000),
    "imdb": (768, 2, 16, PAPER_GRID, 30, 1000),
    "imagenet": (2048, 1000, 32, PAPER_GRID, None, 600),
}


def seconds(work, device):
    start = time.perf_counter()
    work()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - start


def run_case(name, device):
    width, classes, batch, grid, *lengths = CASES[name]
    if (steps := lengths[device.type == "cuda"]) is None:
        return
    heads = GridConfig.model_validate({"seeds": [0, 1, 2, 3, 4], **grid}).heads()
    few = list({head.objective: head for head in heads if head.knobs}.values())
    config = TrainConfig(epochs=2, batch_size=batch)
    features = torch.randn(steps * batch // 2, width, device=device)
    data = TrainingSet(features, torch.randint(classes, (len(features),), device=device), classes)

    def ours(heads):
        assert all(weights for _, weights in train_grid(heads, data, HeadConfig(), config))

    def plain(head, fused):
        loader = DataLoader(TensorDataset(data.features, data.labels), batch, shuffle=True)
        model = PlainHead(initial_weights(HeadConfig(), width, classes, head.seed)).to(device)

        def batches_of(epoch):
            return ((x, y, torch.randn_like(x)) for x, y in loader)

        train_plainly(model, head, config, batches_of, fused=fused)

    ours(few[:1])  # Warms up the libraries, which both sides use.
    times = [
        [seconds(partial(ours, heads), device) / len(heads)]
        + [seconds(partial(plain, head, fused), device) for fused in (None, True)]
        for head in few
    ]
    cells = [f"{1e6 * statistics.median(row[0] for row in times) / steps:.0f} us a head-step"]
    for column, peer in ((1, "plain"), (2, "plain with fused Adam")):
        low, middle, high = sorted(row[column] / row[0] for row in times)
        cells.append(f"{middle:.1f}x ({low:.1f} to {high:.1f}) {peer}")
    if device.type == "cuda":
        cells.append(f"peak {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB")
    print(f"{name}, {len(heads)} heads, {steps} steps:", "; ".join(cells), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    device = open_device(parser.parse_args().device)
    torch.manual_seed(0)
    for name in CASES:
        run_case(name, device)
