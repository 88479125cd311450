"""Indoors, from phone traces: one site's movement model, waypoints and radio map, and its walks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import distance_transform_edt

from solution import Array, batches
from walking.indoors.building import PACES, evidence_of
from walking.indoors.plans import Layout, Plan, Storey
from walking.indoors.radio import Fingerprints, Radio, Scans, held_out_gaps, scans_of
from walking.phones.sensors import Motion, Pedometer, motion_of
from walking.phones.traces import Trace
from walking.search.decoder import Evidence, Walk, answers
from walking.search.movement import Cells, Mover, Strides, ties

FRESH_FOR, FADES_IN = 3.0, 8.0  # seconds: a reading older than a scan's own sweep was made somewhere else
RADIO_SPOTS = 2.5  # metres between the spots of the radio map


class Outing(NamedTuple):
    """What the models need of a trace."""

    times: Array  # of its waypoints, or of the rows to answer
    positions: Array  # at those times, in training
    motion: Motion | None
    scan_times: Array
    readings: pd.DataFrame  # scan, access_point, dbm, weight


def outing_of(trace: Trace) -> Outing:
    """Each Wi-Fi reading once, weighted by its age. Only differences of the last-seen clock are used."""
    wifi = trace.wifi.drop_duplicates(["access_point", "seen"]).drop_duplicates(["access_point", "time"])
    wifi = wifi[(wifi["dbm"] < 0) & (wifi["dbm"] > -120)]
    times, scan = np.unique(wifi["time"].to_numpy(), return_inverse=True)
    age = (wifi["time"] - wifi["seen"]).to_numpy()
    age = np.maximum(age - np.quantile(age, 0.01), 0) if len(age) else age
    weight = np.exp(-np.clip(age - FRESH_FOR, 0, 10 * FADES_IN) / FADES_IN)
    heard_at = times - np.bincount(scan, weight * age, len(times)) / np.bincount(scan, weight, len(times))
    names = pd.Categorical(wifi["access_point"])
    readings = pd.DataFrame({"scan": scan, "access_point": names, "dbm": wifi["dbm"].to_numpy(), "weight": weight})
    waypoints, readings = trace.waypoints, readings[weight > 0.02].astype({"scan": "i4", "dbm": "f4", "weight": "f4"})
    return Outing(waypoints[:, 0], waypoints[:, 1:] @ [1j, 1], motion_of(trace.sensors), heard_at, readings)


def scan_places(outing: Outing, positions: Array) -> Array:
    """Where each scan was made: between the positions at the outing's times, in step with the effort."""
    times, scans = outing.times, outing.scan_times
    if outing.motion is not None:
        times, scans = (outing.motion.effort(part) + 1e-3 * (part - times[0]) for part in (times, scans))
    return np.interp(scans, times, positions)


class Mall:
    """The ground for phone traces."""

    def __init__(self, train: Sequence[tuple[int, Outing]], plans: dict[int, Plan]) -> None:
        levels, outings = np.array([level for level, _ in train]), [outing for _, outing in train]
        moving = [(one.motion, one.times, one.positions) for one in outings if one.motion and len(one.times) > 1]
        self.pedometer = Pedometer(moving)
        walk = np.repeat(np.arange(len(outings)), [len(outing.times) for outing in outings])
        visited = np.concatenate([outing.positions for outing in outings])
        here = {int(level): levels[walk] == level for level in np.unique(levels)}
        self.layout = Layout([Storey(level, plans.get(level), visited[on], walk[on]) for level, on in here.items()])
        self.mover = Mover(self.layout.waypoints, self.pedometer.gait, stairs=False)

        names = [outing.readings["access_point"].cat.categories.to_numpy(object) for outing in outings]
        self.access_points = pd.Index(pd.unique(np.concatenate(names)), dtype=object)
        walk = np.repeat(np.arange(len(outings)), [len(outing.scan_times) for outing in outings])
        position = np.concatenate([scan_places(outing, outing.positions) for outing in outings])
        self.radio = None
        if len(walk):
            known, walk = Fingerprints(self.scans(outings), position, levels[walk]), pd.factorize(walk)[0]
            gaps = held_out_gaps(known.position, known.floor, walk)
            gap = float(np.median(gaps[np.isfinite(gaps)])) if np.isfinite(gaps).any() else 0
            spots = Cells(self.layout.waypoints, RADIO_SPOTS)
            self.radio = Radio(known, walk, max(2 * gap, RADIO_SPOTS), spots.position, spots.floor)
            self.spot_of = self.nearest_spots(spots)

    def nearest_spots(self, spots: Cells) -> Array:
        """The nearest spot of the radio map, for each pixel of the layout."""
        raster = self.layout.raster
        marks = np.full(len(self.layout.levels) * raster.rows * raster.columns, -1, np.int32)
        marks[self.layout.pixel(spots.position, spots.floor)] = np.arange(len(spots.floor))
        floors = marks.reshape(-1, raster.rows, raster.columns)
        return np.ravel([on[tuple(distance_transform_edt(on < 0, None, False, True))] for on in floors])

    def scans(self, outings: Sequence[Outing]) -> Scans:
        parts, first = [], 0
        for outing in outings:
            names, readings = outing.readings["access_point"].cat, outing.readings
            point = self.access_points.get_indexer(names.categories)[names.codes]
            scan, dbm, weight = (readings[name].to_numpy() for name in ("scan", "dbm", "weight"))
            parts.append([field[point >= 0] for field in (first + scan, point, dbm, weight)])
            first += len(outing.scan_times)
        row, point, dbm, weight = map(np.concatenate, zip(*parts, strict=True))
        return scans_of(row, point, dbm, weight, (first, len(self.access_points)))

    def evidence(self, outing: Outing, strides: Strides) -> Iterator[Evidence]:
        """Every scan counts for its nearest row, from where it was made."""
        waypoints = self.layout.waypoints
        path = np.nan_to_num(strides.offset).cumsum()
        nearest = np.searchsorted((outing.times[1:] + outing.times[:-1]) / 2, outing.scan_times)
        shift, scans = scan_places(outing, path) - path[nearest], self.scans([outing])
        company = max(1, len(nearest) * (1 + ties(strides)) / len(path))
        pixels, raster = self.layout.pixel(waypoints.position, waypoints.floor), self.layout.raster
        steps = (np.round(shift.real / raster.size) * raster.columns + np.round(shift.imag / raster.size)).astype(int)
        for rows in batches(len(path), max(1, 64 * len(path) // (len(nearest) + len(path)))):
            log, scan = np.zeros((len(rows), len(pixels)), np.float32), np.flatnonzero(np.isin(nearest, rows))
            if self.radio is not None and len(scan):
                fits = self.radio.log_likelihood(scans.take(scan), company)
                for index, fit in zip(scan, fits, strict=True):
                    log[nearest[index] - rows[0]] += fit[self.spot_of.take(pixels + steps[index], mode="clip")]
            yield from evidence_of(log, waypoints.prior)

    def walk(self, outing: Outing) -> Walk:
        strides, waypoints = self.pedometer.strides(outing.motion, outing.times), self.layout.waypoints
        return Walk(waypoints, self.evidence(outing, strides), self.mover.styles(strides, PACES))

    def locate(self, outing: Outing) -> pd.DataFrame:
        """x, y, floor and radius at each of the outing's times. A trace keeps to one floor."""
        answer = answers([self.walk(outing)])
        return answer.assign(floor=answer["floor"].mode()[0])
