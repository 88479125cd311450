"""A tiny simulated mall in the layout of Kaggle's Indoor Location & Navigation.

    python data/simulate_mall.py FOLDER [--seed 0] [--sites 1]

writes train/, test/, metadata/ and sample_submission.csv, and truth.csv to score against.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from simulate import Array, lattice_path, strengths

FLOORS = {"B1": -1, "F1": 0}
CORRIDORS = 3  # each way, in a lattice with shops between them
BLOCK = 24  # metres from one corridor to the next
HALF_WIDTH = 2  # of a corridor
SIDE = BLOCK * (CORRIDORS - 1)
WIDTH = SIDE + 2 * HALF_WIDTH
HEIGHT = WIDTH + BLOCK  # one more row of shops, where nobody walks
RATE = 50  # samples a second
SCAN_EVERY = 2  # seconds
EPOCH = 1_570_000_000_000  # milliseconds
ID = "site_path_timestamp,floor,x,y\n"


def write_plan(folder: Path) -> None:
    def box(east: float, north: float, width: float, height: float) -> dict[str, object]:
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]], float) * [width, height] + [east, north]
        ring = (np.array([18, 59]) + corners * [2e-5, 1e-5]).tolist()  # longitude and latitude
        return {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}}

    shop = BLOCK - 2 * HALF_WIDTH
    easts, norths = (range(2 * HALF_WIDTH, side, BLOCK) for side in (WIDTH, HEIGHT))
    features = [box(0, 0, WIDTH, HEIGHT)] + [box(east, north, shop, shop) for east in easts for north in norths]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "geojson_map.json").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    (folder / "floor_info.json").write_text(json.dumps({"map_info": {"width": WIDTH, "height": HEIGHT}}))


def sensor_records(rng: np.random.Generator, path: Array, times: Array) -> list[tuple[float, str]]:
    """A phone that points ahead, tilted towards its reader, whose compass is a few degrees off."""
    time = np.arange(0, times[-1], 1 / RATE)
    leg = np.searchsorted(times, time, side="right") - 1
    speed, bearing = (abs(np.diff(path)) / np.diff(times))[leg], np.unwrap(np.angle(np.diff(path)))[leg]
    bearing = np.convolve(np.pad(bearing, 12, "edge"), np.ones(25) / 25, "valid")  # a turn takes half a second
    lift = 9.81 + 2 * speed**2 * np.sin(2 * np.pi * 1.8 * time) + rng.normal(0, 0.3, len(time))
    spin = -np.gradient(bearing, time) + rng.normal(0, 0.02, len(time))
    compass = np.angle(np.exp(1j * (bearing + rng.normal(0, 0.08) + 0.2 * np.sin(time / 2 + rng.uniform(0, 7)))))
    tilt = Rotation.from_euler("XY", [rng.uniform(0.2, 0.9), rng.normal(0, 0.1)])  # pitch and roll
    up = tilt.inv().apply([0, 0, 1])  # in the phone's own axes
    quaternion = (Rotation.from_rotvec(np.outer(-compass, [0, 0, 1])) * tilt).as_quat()
    kinds = {
        "ACCELEROMETER": np.outer(lift, up),
        "GYROSCOPE": np.outer(spin, up),
        "ROTATION_VECTOR": quaternion[:, :3] * np.sign(quaternion[:, 3:]),
    }
    return [
        (moment, f"TYPE_{kind}\t{x:.4f}\t{y:.4f}\t{z:.4f}\t3")
        for kind, values in kinds.items()
        for moment, (x, y, z) in zip(time, values.tolist(), strict=True)
    ]


def wifi_records(
    rng: np.random.Generator, path: Array, times: Array, routers: Array, level: int
) -> list[tuple[float, str]]:
    records, other_floor = [], np.arange(len(routers)) % len(FLOORS) != list(FLOORS.values()).index(level)
    for moment in np.arange(1, times[-1], SCAN_EVERY):
        heard = strengths(rng, abs(np.interp(moment, times, path) - routers) + 15 * other_floor, 6)
        for router in np.flatnonzero(~np.isnan(heard)):
            seen = EPOCH + int(1000 * moment) - 300
            records.append((moment, f"TYPE_WIFI\tshop {router}\tbssid{router}\t{heard[router]:.0f}\t2412\t{seen}"))
    return records


def write_trace(path: Path, site: str, records: list[tuple[float, str]], start: int) -> None:
    lines = [f"#\tstartTime:{start:013d}", f"#\tSiteID:{site}\tSiteName:simulated"]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines + [f"{start + int(1000 * at):013d}\t{record}" for at, record in records]) + "\n")


def write_mall(folder: Path, seed: int = 0, sites: int = 1, train: int = 20, test: int = 3) -> None:
    """`train` and `test` count the traces of each floor."""
    rng, truth = np.random.default_rng(seed), []
    for site in (f"site{number}" for number in range(sites)):
        routers = SIDE * rng.random((60, 2)) @ [1, 1j]
        for floor, level in FLOORS.items():
            write_plan(folder / "metadata" / site / floor)
            for name, tested in ((f"{site}{floor}x{number}", number >= train) for number in range(train + test)):
                path = lattice_path(rng, CORRIDORS) + HALF_WIDTH * (1 + 1j)
                times = np.r_[0, np.cumsum(abs(np.diff(path)) / rng.uniform(1, 1.5, len(path) - 1))]
                records = sensor_records(rng, path, times) + wifi_records(rng, path, times, routers, level)
                stops = list(zip(times, path, strict=True))
                if tested:
                    write_trace(folder / "test" / f"{name}.txt", site, records, start=0)
                    truth += [(f"{site}_{name}_{int(1000 * at):013d}", level, place) for at, place in stops]
                else:
                    records += [(at, f"TYPE_WAYPOINT\t{place.imag}\t{place.real}") for at, place in stops]
                    write_trace(folder / "train" / site / floor / f"{name}.txt", site, records, start=EPOCH)
    (folder / "sample_submission.csv").write_text(ID + "".join(f"{name},0,75.0,75.0\n" for name, _, _ in truth))
    (folder / "truth.csv").write_text(
        ID + "".join(f"{name},{level},{at.imag},{at.real}\n" for name, level, at in truth)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sites", type=int, default=1)
    args = parser.parse_args()
    write_mall(args.folder, args.seed, args.sites)
