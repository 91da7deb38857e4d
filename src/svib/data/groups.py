"""Setting whole groups aside, such as all the scans of a patient."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def whole_groups(
    groups: NDArray[Any], labels: NDArray[Any], share: float, spare: int, seed: int
) -> NDArray[np.bool_]:
    """Which examples to take: about `share` of each class, leaving it `spare` groups. The rarest
    class chooses first, since it has the least choice."""
    _, places = np.unique(groups, return_inverse=True)
    places = np.random.default_rng(seed).permutation(places.max() + 1)[places]
    cells = pd.DataFrame({"label": labels, "group": places}).groupby(["label", "group"]).size()
    by_class = {label: own.droplevel(0) for label, own in cells.groupby("label")}
    taken, decided = np.zeros((2, places.max() + 1), bool)
    for sizes in sorted(by_class.values(), key=len):
        own = sizes.index.to_numpy()
        have, wanted = sizes[taken[own]].sum(), share * sizes.sum()
        room, free = (~taken[own]).sum() - spare, sizes[~decided[own]]
        for group, size in free.items():
            if room > 0 and have + size / 2 <= wanted:
                taken[group], have, room = True, have + size, room - 1
        if not have and room > 0 and len(free):
            taken[free.idxmin()] = True
        decided[own] = True
    return np.asarray(taken[places])
