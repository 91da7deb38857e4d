"""A task's `head` and `train` sections."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from svib.core.section import LISTED, TYPED, Count, Positive, Precision, Section

Fraction = Annotated[float, Field(ge=0, lt=1), TYPED]


def _mean_or_count(value: Any) -> Any:
    if value != "mean" and not (type(value) is int and value > 0):
        raise ValueError(f"should be mean, or a number of samples, not {value!r}")
    return value


class HeadConfig(Section):
    """Widths that are left out equal the backbone's, as in the paper."""

    hidden: Annotated[tuple[Count, ...], LISTED] | None = None
    latent: Count | None = None
    variance: Literal["unit", "learned"] = "unit"
    scale_bias: float = 0.0
    predict: Annotated[int | Literal["mean"], BeforeValidator(_mean_or_count)] = "mean"

    def widths(self, features: int) -> tuple[tuple[int, ...], int]:
        """Of the hidden layers and of the latent, on features of the given width."""
        return (features,) if self.hidden is None else self.hidden, self.latent or features


class TrainConfig(Section):
    epochs: Count
    batch_size: Count
    lr: Positive = 1e-4
    adam_betas: Annotated[tuple[Fraction, Fraction], LISTED] = (0.5, 0.999)
    lr_decay: Annotated[float, Field(gt=0, le=1), TYPED] = 0.97
    lr_decay_every: Count = 2
    average: Fraction | None = None
    vceb_rate: Literal["exact", "sampled"] = "exact"
    precision: Precision = "float32"
