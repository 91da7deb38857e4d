"""How many heads train in one bank."""

import torch

# On a CPU, a bank of this many weights stays in the cache.
CPU_BANK_WEIGHTS = 1_500_000
# A larger one shares more of a step's calls, which wins where memory is fast.
CPU_LARGE_BANK_WEIGHTS = 12_000_000
# Weights, two moments and up to three sets of gradients then take a quarter of a GPU.
GPU_BYTES_PER_WEIGHT = 96


class BankSizer:
    """Tries each size that may suit the device once, and keeps to the fastest. A CPU's results
    do not depend on the size, and a GPU has only one."""

    def __init__(self, weights_a_head: int, device: torch.device) -> None:
        rooms = [CPU_BANK_WEIGHTS, CPU_LARGE_BANK_WEIGHTS]
        if device.type == "cuda":
            rooms = [torch.cuda.get_device_properties(device).total_memory // GPU_BYTES_PER_WEIGHT]
        elif device.type != "cpu":
            rooms = rooms[:1]
        self._seconds = {max(1, room // weights_a_head): 0.0 for room in rooms}

    @property
    def capacity(self) -> int:
        return min(self._seconds, key=self._seconds.__getitem__)

    def record(self, seconds_a_head_and_step: float) -> None:
        self._seconds[self.capacity] = seconds_a_head_and_step
