"""Trying what fooled one head on another. It needs the proposals' features, but no backbone."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch

from svib.arrays import Arrays
from svib.attacks.sheet import Result
from svib.data.examples import Examples
from svib.heads.bank import Bank
from svib.heads.sampling import judged

NO_SOURCE = -1


def transfer(head: Bank, own: Result, sources: Sequence[Result], examples: Examples) -> Arrays:
    """For each example that `head` had right, the first of `sources` whose proposal fools it:
    its place as `source`, and the wrong `prediction`. `own` is the head's direct result."""
    device = head.weights["classifier_bias"].device
    prediction, origin = own["clean_prediction"].copy(), np.full(len(examples), NO_SOURCE)
    for place, source in enumerate(sources):
        rows = np.flatnonzero((prediction == examples.labels) & pd.notna(source["distance"]))
        if len(rows):
            features = torch.from_numpy(np.stack(list(source["features"][rows]))).to(device)
            prediction[rows] = (
                judged(head, features, examples.ids[rows])[0].argmax(-1).cpu().numpy()
            )
            origin[rows[prediction[rows] != examples.labels[rows]]] = place
    return {"prediction": prediction, "source": origin}
