"""Train, attack and compare information-bottleneck heads on a frozen backbone."""

# Imported on first use, so that stages which only read tables never load torch.
from svib.core.lazy import __lazy_modules__

from svib.api.heads import Heads, train_heads
from svib.api.layer import Bottleneck, bottleneck_loss
from svib.api.loading import load_classifier, load_heads
from svib.api.project import plan, run
from svib.api.results import Results, load_results
from svib.core.errors import UserError
from svib.objectives.loss import Step
from svib.training.bound import barber_agakov, fitted_bound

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
    "plan",
    "run",
    "train_heads",
]
