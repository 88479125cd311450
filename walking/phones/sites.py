"""One site's model: dead reckoning turns its traces into rows with moves, and a building locates those."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from walking.indoors.building import Building
from walking.indoors.plans import Plan
from walking.log import Log
from walking.phones.features import TraceFeatures, scans_of
from walking.phones.reckoning import DeadReckoning
from walking.search.locating import locate


class Surveyed(NamedTuple):
    """A training trace."""

    path: Path
    floor: int
    features: TraceFeatures

    def rows(self) -> pd.DataFrame:
        place = self.features.positions
        rows = pd.DataFrame({"time": self.features.times, "x": place.imag, "y": place.real, "floor": self.floor})
        return rows.assign(trace=self.path.stem, file=str(self.path))


class SiteModel:
    def __init__(self, train: Sequence[Surveyed], plans: dict[int, Plan]) -> None:
        traces = [trace.features for trace in train]
        moving = [(one.motion, one.times, one.positions) for one in traces if one.motion and len(one.times) > 1]
        self.reckoning = DeadReckoning(moving)
        counts = [len(trace.times) for trace in traces]
        place = np.concatenate([trace.positions for trace in traces])
        rows = pd.DataFrame({"x": place.imag, "y": place.real})
        rows["floor"] = np.repeat([trace.floor for trace in train], counts)
        rows["track"] = np.repeat(np.arange(len(train)), counts)
        self.building = Building(Log(rows, scans_of(traces)), self.reckoning.gait, plans)

    def faults(self, trace: TraceFeatures) -> list[str]:
        """What a user should know of a test trace."""
        heard = trace.readings["access_point"].cat.categories.isin(self.building.reader.access_points).any()
        lacks = [what for what, has in (("Wi-Fi that training knows", heard), ("sensors", trace.motion)) if not has]
        found = [f"no {' or '.join(lacks)}; answered from the rest"] if lacks else []
        if trace.is_cut():
            found.append("its records end before its last rows, which are guesses; was the file cut short?")
        return found

    def log_of(self, traces: Sequence[TraceFeatures]) -> Log:
        """A row for each of the traces' `times`, with the move to it."""
        moves = [self.reckoning.moves(trace.motion, trace.times) for trace in traces]
        offset, along, across, distance = map(np.concatenate, zip(*moves, strict=True))
        rows = pd.DataFrame({"dx": offset.imag, "dy": offset.real, "along": along, "across": across})
        rows["distance"] = distance
        rows["track"] = np.repeat(np.arange(len(traces)), [len(trace.times) for trace in traces])
        return Log(rows, scans_of(traces))

    def locate(self, log: Log) -> pd.DataFrame:
        """x, y, floor and radius for each row. A trace keeps to one floor."""
        answer = locate(self.building, log)
        floors = answer["floor"].groupby(log.rows["track"].to_numpy())
        return answer.assign(floor=floors.transform(lambda floor: floor.mode()[0]))
