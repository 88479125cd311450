"""What the models need of a trace, and traces as the same rows and scans that a table gives."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from solution import Array
from walking.log import Scans
from walking.phones.sensors import Motion, motion_of
from walking.phones.traces import Trace

WEAKEST = -120  # dBm; no phone hears less
FRESH_FOR = 3.0  # seconds that a scan's own sweep takes; an older reading was made somewhere else
FADES_IN = 8.0  # seconds in which a reading's weight then falls by a factor of e
FADED = 0.02  # a reading with less weight is dropped
SILENT_FOR = 10.0  # seconds without a record at a trace's end that show it to be cut
STANDING_EFFORT = 1e-3  # a second, so that time still orders the moments of a rest


class TraceFeatures(NamedTuple):
    times: Array  # of its waypoints, or of the rows to answer
    positions: Array  # at those times, in training
    motion: Motion | None
    scan_times: Array
    readings: pd.DataFrame  # scan, access_point, dbm, freshness
    start: float

    def asked_at(self, times: Array) -> TraceFeatures:
        """With rows at those times, which may be on the trace's clock or count from its start."""
        from_start = abs(times[0]) < abs(times[0] - self.start)
        return self._replace(times=times + self.start * from_start)

    def is_cut(self) -> bool:
        """Whether its records end well before its rows do."""
        end = max(self.scan_times.max(initial=-np.inf), self.motion.time[-1] if self.motion else -np.inf)
        return bool(-np.inf < end < self.times[-1] - SILENT_FOR)


def features_of(trace: Trace) -> TraceFeatures:
    """Cached readings are dropped, and the rest weighted by age. Only differences of the last-seen clock are used."""
    code, addresses = pd.factorize(trace.wifi["access_point"])
    wifi = trace.wifi.assign(access_point=np.array([address.lower() for address in addresses], object)[code])
    wifi = wifi.drop_duplicates(["access_point", "seen"]).drop_duplicates(["access_point", "time"])
    wifi = wifi[(wifi["dbm"] < 0) & (wifi["dbm"] > WEAKEST)]
    times, scan = np.unique(wifi["time"].to_numpy(), return_inverse=True)
    age = (wifi["time"] - wifi["seen"]).to_numpy()
    if len(age):
        age = np.maximum(age - np.quantile(age, 0.01), 0)  # the freshest readings tell how the two clocks differ
    freshness = np.exp(-np.clip(age - FRESH_FOR, 0, 10 * FADES_IN) / FADES_IN)
    mean_age = np.bincount(scan, freshness * age, len(times)) / np.bincount(scan, freshness, len(times))
    readings = pd.DataFrame(
        {
            "scan": scan.astype(np.int32),
            "access_point": pd.Categorical(wifi["access_point"]),
            "dbm": wifi["dbm"].to_numpy(np.float32),
            "freshness": freshness.astype(np.float32),
        }
    )
    return TraceFeatures(
        times=trace.waypoints[:, 0],
        positions=trace.waypoints[:, 1:] @ [1j, 1],
        motion=motion_of(trace.sensors),
        scan_times=times - mean_age,
        readings=readings[freshness > FADED],
        start=trace.start,
    )


def scan_rows(trace: TraceFeatures) -> tuple[Array, Array]:
    """Each scan's nearest row in time, and its lead on that row. Between rows, scans keep step with the effort."""
    times, scans = trace.times, trace.scan_times
    row = np.searchsorted((times[1:] + times[:-1]) / 2, scans)
    if trace.motion is not None:
        times, scans = (trace.motion.effort(part) + STANDING_EFFORT * (part - times[0]) for part in (times, scans))
    return row, np.interp(scans, times, np.arange(len(times))) - row


def scans_of(traces: Sequence[TraceFeatures]) -> Scans:
    """The scans of traces whose rows, one for each of their `times`, follow one another."""
    names = [trace.readings["access_point"].cat for trace in traces]
    access_points = pd.Index(
        pd.unique(np.concatenate([one.categories.to_numpy(object) for one in names])), dtype=object
    )
    column = np.concatenate([access_points.get_indexer(one.categories)[one.codes] for one in names])
    first_scan = np.cumsum([0] + [len(trace.scan_times) for trace in traces])
    scan = np.concatenate([first + trace.readings["scan"] for first, trace in zip(first_scan, traces, strict=False)])
    cells = scan.astype(np.int32), column.astype(np.int32)
    dbm, freshness = (
        csr_array(
            (np.concatenate([trace.readings[name] for trace in traces]), cells), (first_scan[-1], len(access_points))
        )
        for name in ("dbm", "freshness")
    )
    first_row = np.cumsum([0] + [len(trace.times) for trace in traces[:-1]])
    row, lead = map(np.concatenate, zip(*map(scan_rows, traces), strict=True))
    row += np.repeat(first_row, np.diff(first_scan))
    return Scans(dbm, freshness, access_points, row, lead).take(np.argsort(row, kind="stable"))
