"""Train, attack and compare information-bottleneck heads on a frozen backbone."""

# Imported on first use, so that stages which only read tables never load torch.
__lazy_modules__ = [
    *("svib.api.heads", "svib.api.layer", "svib.api.loading", "svib.api.results"),
    *("svib.bound", "svib.heads.loss"),
]

import time

from svib.api.heads import Heads, train_heads
from svib.api.layer import Bottleneck, bottleneck_loss
from svib.api.loading import load_classifier, load_heads
from svib.api.results import Results, load_results
from svib.bound import barber_agakov, fitted_bound
from svib.errors import UserError
from svib.heads.loss import Step

__all__ = [
    "Bottleneck",
    "Heads",
    "Results",
    "Step",
    "UserError",
    "barber_agakov",
    "bottleneck_loss",
    "fitted_bound",
    "load_classifier",
    "load_heads",
    "load_results",
    "train_heads",
]

# No other module of ours was read before this moment, so an edit after it may have been missed.
BEGAN = time.time_ns()
