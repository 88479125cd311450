"""What is held out together."""

import numpy as np
import pandas as pd
import pytest

from walking.groups import held_out_groups

LAP = pd.DataFrame({"x": np.arange(400) / 10, "y": 0.0})


@pytest.mark.parametrize(
    ("rows", "name", "count"),
    [
        (LAP.assign(track=LAP.index // 40), "track", 10),
        (LAP.assign(track=LAP.index // 200), "stretch", 40),
        (LAP.assign(track=0, x=LAP.index % 20), "place", 20),
        (LAP, "place", 81),
    ],
)
def test_tracks_or_else_stretches_or_else_places(rows, name, count):
    group = held_out_groups(rows, fewest_walks=10)
    assert (group.name, group.nunique()) == (name, count)
