"""Trying what fooled one head on another. It needs the proposals' features, but no backbone."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch

from svib.attacks.results import Result
from svib.core.arrays import Arrays
from svib.data.examples import Examples
from svib.models.bank import Bank
from svib.models.sampling import eval_logits

NO_SOURCE = -1


def transfer(head: Bank, direct: Result, sources: Sequence[Result], examples: Examples) -> Arrays:
    """For each example that `head` had right, the first of `sources` whose proposal fools it:
    its place as `source`, and the wrong `prediction`. `direct` is the head's direct result."""
    device = head.weights["classifier_bias"].device
    prediction, origin = direct["clean_prediction"].copy(), np.full(len(examples), NO_SOURCE)
    for place, source in enumerate(sources):
        rows = np.flatnonzero((prediction == examples.labels) & pd.notna(source["distance"]))
        if len(rows):
            features = torch.from_numpy(np.stack(list(source["features"][rows]))).to(device)
            prediction[rows] = (
                eval_logits(head, features, examples.ids[rows])[0].argmax(-1).cpu().numpy()
            )
            origin[rows[prediction[rows] != examples.labels[rows]]] = place
    return {"prediction": prediction, "source": origin}
