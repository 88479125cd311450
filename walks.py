#!/usr/bin/env python3
"""Locate whole walks: a hiker who calls more than once, or a phone scanning Wi-Fi indoors.

    training rows -> waypoints -> forward-backward along each walk -> geometric median of each row

walk       the rows that share a `track`, in file order
waypoint   a place where a walker may be; complex, north + i * east, as in solution.py
evidence   how much likelier a row's reading is at each waypoint than at a random one
move       what a row says of the way from the last: an offset dx, dy, a distance, or nothing

Searching whole trajectories over known and generated waypoints is the idea of Are Haartveit,
Dmitry Gordeev and Tom Van de Wiele, who won Kaggle's Indoor Location & Navigation with it.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

try:
    import numpy as np
    import pandas as pd
    from scipy.sparse import csr_matrix, vstack
    from scipy.sparse.linalg import norm
    from scipy.spatial import KDTree

    import solution
    from solution import POSITION, READING, Array, InputError, Outcome, Progress, batches, coordinates, positions_of
except KeyboardInterrupt:  # these imports are most of a short run
    sys.exit(130)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NARROWEST_BEAM, WIDEST_BEAM = 200, 5000  # between these, the beam holds 99 % of the belief
JUMP = 1e-5  # chance that a move is wrong, or crosses a gap in the map
WILD = 0.01  # evidence that no waypoint falls below, so that a walk outlives a wild reading

SITES_PER_LINK = 8  # finer than single readings need: here tens of metres count
CELLS_PER_STEP = 12  # trail sites are pooled into waypoints, this many to a typical move
BACKWARD = 0.02  # weight of a move that goes against a compass reading

GRID, GRID_REACH, GRID_FADE = 2.0, 16.0, 8.0  # metres: generated waypoints thin out away from known ones
RADIO_RANGE = 30.0  # metres over which fingerprints stay alike
RADIO_NEIGHBOURS = 16  # known waypoints that predict the fingerprint at a place
DECIBELS = 12.0  # a signal this much stronger counts e times as much
STALE = 0.1  # weight of a strength equal to the last row's: phones repeat cached scans
SHARPNESS = 3.0  # power on a fingerprint's mismatch; low, because a walk's scans err together


# ---- The decoder ---------------------------------------------------------------------------------


class Moves(NamedTuple):
    """Sparse transitions from a beam."""

    source: Array  # index into the beam
    target: Array  # waypoint
    chance: Array


NO_MOVES = Moves(np.zeros(0, int), np.zeros(0, int), np.zeros(0))


def beam_of(belief: Array) -> Array:
    """The waypoints worth following. On a small map that is all of them, and decoding is exact."""
    likely = np.sort(belief[belief > 0.005 / len(belief)])[::-1]
    width = int(np.clip(np.searchsorted(likely.cumsum(), 0.99) + 1, NARROWEST_BEAM, WIDEST_BEAM))
    return np.argpartition(-belief, min(width, len(belief)) - 1)[:width].copy()  # a view would keep all alive


def forward_backward(
    prior: Array, evidence: Iterable[Array], moves: Callable[[int, Array], Moves]
) -> tuple[list[tuple[Array, Array]], float]:
    """Each row's (waypoints, their chances given the whole walk), and the walk's log likelihood.

    `moves(row, beam)` leads from the beam of the row before; a JUMP to anywhere is always open too.
    Time and memory are linear in rows.
    """
    history: list[tuple[Array, Array, Array, Moves]] = []
    log_likelihood, slot = 0.0, np.full(len(prior), -1, np.int16)  # small types: moves fill the memory
    for row, seen in enumerate(evidence):
        arrival, (source, target, chance) = prior, NO_MOVES
        if history:
            beam, forward = history[-1][:2]
            source, target, chance = moves(row, beam)
            arrival = JUMP * prior + np.bincount(target, forward[source] * chance, len(prior))
        belief = arrival * seen
        log_likelihood += np.log(total := belief.sum())
        beam = beam_of(belief / total)
        slot[beam] = np.arange(len(beam))
        kept = slot[target] >= 0
        stored = Moves(source[kept].astype(np.int16), slot[target[kept]], chance[kept].astype(np.float32))
        history.append((beam, belief[beam] / total, seen[beam], stored))
        slot[beam] = -1

    chances, backward = [], np.ones(len(history[-1][0]))
    while history:
        beam, forward, seen, (source, target, chance) = history.pop()
        chances.append((beam, forward * backward / (forward @ backward)))
        if history:
            onward = seen * backward / (seen @ backward)
            backward = JUMP * prior[beam] @ onward + np.bincount(source, chance * onward[target], len(history[-1][0]))
    return chances[::-1], log_likelihood


def geometric_medians(waypoints: Array, chances: list[tuple[Array, Array]]) -> Array:
    """For each row, the point with the least expected distance (Weiszfeld's iteration)."""
    held = [(beam[keep], chance[keep]) for beam, chance in chances for keep in [chance > 1e-3 * chance.max()]]
    counts = np.array([len(beam) for beam, _ in held])
    beam, chance = map(np.concatenate, zip(*held, strict=True))
    first, place, pull = counts.cumsum() - counts, waypoints[beam], chance
    for _ in range(40):
        centre = np.add.reduceat(pull * place, first) / np.add.reduceat(pull, first)
        pull = chance / (abs(place - np.repeat(centre, counts)) + 1e-3)
    return centre


# ---- Waypoints and evidence ----------------------------------------------------------------------


def tree_of(places: Array) -> KDTree:
    return KDTree(coordinates(places))


def pooling(group: Array) -> csr_matrix:
    """The matrix that sums rows by group."""
    return csr_matrix((np.ones(len(group)), (group, np.arange(len(group)))))


class Trails:
    """Mountains: the learned map's sites, pooled into square cells so that a move reaches few of them."""

    def __init__(self, locator: solution.Locator, step: float) -> None:
        self.locator, sites = locator, locator.map.sites
        self.grain = step / CELLS_PER_STEP
        self.pool = pooling(np.unique(np.round(sites.position / self.grain), return_inverse=True)[1])
        mass = sites.mass.sum(axis=1)
        self.waypoints = self.pool @ (mass * sites.position) / (self.pool @ mass)
        self.prior = self.pool @ mass / mass.sum()

    def evidence(self, rows: pd.DataFrame) -> Iterator[Array]:
        readings = self.locator.readings(rows)
        for batch in batches(len(rows), 16):
            yield from (self.pool @ solution.posterior(self.locator.map.sites, readings[batch]).T).T / self.prior + WILD


def wifi_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in table.columns if name.startswith("wifi_")]


def previous_rows(table: pd.DataFrame) -> Array:
    """The index of the row before each in its walk, or -1."""
    order = pd.Series(np.arange(len(table)))
    track = table["track"].to_numpy() if "track" in table else order
    return order.groupby(track).shift(fill_value=-1).to_numpy()


def fingerprints(table: pd.DataFrame, access_points: list[str]) -> csr_matrix:
    """Unit vectors of signal strength. Their dot product grows with each strong access point they share."""
    strength, previous = table.reindex(columns=access_points).to_numpy(float), previous_rows(table)
    row, column = np.nonzero((strength > -100) & (strength < 0))  # 0, 100 and -100 all stand for unheard
    heard = strength[row, column]
    stale = (previous[row] >= 0) & (heard == strength[previous[row], column])
    weight = np.exp(np.minimum(heard, -20) / DECIBELS) * np.where(stale, STALE, 1)
    return csr_matrix((weight / np.sqrt(np.bincount(row, weight**2))[row], (row, column)), strength.shape)


def generated_waypoints(known: Array) -> tuple[Array, Array]:
    """A grid around the known waypoints, and each node's share of the walkers who leave those."""
    steps = np.arange(-GRID_REACH // GRID, GRID_REACH // GRID + 1)
    grid = GRID * np.unique(np.unique(np.round(known / GRID))[:, None] + (steps + 1j * steps[:, None]).ravel())
    away = tree_of(known).query(coordinates(grid))[0]
    share = np.exp(-away[away < GRID_REACH] / GRID_FADE)
    return grid[away < GRID_REACH], share / share.sum()


class Floor:
    """Indoors: surveyed and generated waypoints, each with the fingerprint that kriging expects there."""

    grain = GRID / 2

    def __init__(self, train: pd.DataFrame) -> None:
        self.access_points, position = wifi_columns(train), positions_of(train)
        prints = fingerprints(train, self.access_points)
        heard = prints.getnnz(axis=1) > 0
        if not heard.any():
            raise InputError("no row has a Wi-Fi strength; wifi_* cells must be dBm, between -100 and 0")
        known, place = np.unique(position, return_inverse=True)
        grid, share = generated_waypoints(known)
        # The charge for leaving the known waypoints: how often a walk stood where no other walk did.
        walks_here = pd.Series(train.get("track", train.index)).groupby(place).transform("nunique")
        novel = np.clip((walks_here == 1).mean(), 0.05, 0.9)
        self.waypoints = np.r_[known, grid]
        self.prior = np.r_[np.full(len(known), (1 - novel) / len(known)), novel * share]

        scanned, place, visits = np.unique(position[heard], return_inverse=True, return_counts=True)
        self.prints = pooling(place).multiply(1 / visits[:, None]).tocsr() @ prints[heard]
        tree, ranks = tree_of(scanned), np.arange(min(RADIO_NEIGHBOURS, len(scanned)))
        blends, doubts = [], []
        for batch in batches(len(self.waypoints), 2000):
            away, near = tree.query(coordinates(self.waypoints[batch]), ranks + 1)
            among = np.exp(-abs(scanned[near][:, None] - scanned[near][..., None]) / RADIO_RANGE)
            among[:, ranks, ranks] += 0.4 / visits[near]  # a single scan is noisy
            alike = np.exp(-away / RADIO_RANGE)
            weight = np.linalg.solve(among, alike[..., None]).ravel()
            doubts.append(1 - (weight.reshape(alike.shape) * alike).sum(axis=1))
            blend = csr_matrix((weight, (np.repeat(batch - batch[0], len(ranks)), near.ravel())), (len(batch), tree.n))
            blends.append(blend.multiply(1 / (norm(blend @ self.prints, axis=1)[:, None] + 1e-12)))
        self.blend = vstack(blends).tocsr()  # blend @ prints: the unit fingerprint at each waypoint
        self.doubt = np.concatenate(doubts)  # kriging variance: 0 where that is certain, 1 where a guess

    def evidence(self, rows: pd.DataFrame) -> Iterator[Array]:
        prints = fingerprints(rows, self.access_points)
        for batch in batches(len(rows), 64):
            cosine = (self.blend @ (self.prints @ prints[batch].T).toarray()).T
            # Where the expected fingerprint is a guess, a match proves less and a mismatch is excused.
            likelihood = (np.exp(1.15 * self.doubt) / (1 - cosine + 0.3 * self.doubt)) ** SHARPNESS
            yield from likelihood / (likelihood @ self.prior)[:, None] + WILD


# ---- Movement ------------------------------------------------------------------------------------


def column(table: pd.DataFrame, name: str) -> Array:
    return table[name].to_numpy(float) if name in table else np.full(len(table), np.nan)


def offsets_of(table: pd.DataFrame) -> Array:
    return column(table, "dy") + 1j * column(table, "dx")


class Gait(NamedTuple):
    """How reported moves relate to true ones. The defaults serve when there are no training walks."""

    step: float = np.nan  # a typical move, in metres
    stride: complex = 1  # true offset = stride * reported + lead * its direction; the angle is the compass's bias
    lead: complex = 0
    slip: float = 0.7  # noise of an offset, along each axis: slip + drift * length
    drift: float = 0.1
    straightness: float = 0.93  # straight-line length of a move over its reported distance
    compass: tuple[int, float] | None = None  # its convention, if it shows which way the walker goes

    def expected(self, offset: Array) -> Array:
        return self.stride * offset + self.lead * offset / (abs(offset) + 1e-9)


def learn_gait(train: pd.DataFrame) -> Gait:
    previous, position = previous_rows(train), positions_of(train)
    true = (position - position[previous])[previous >= 0]
    offset, distance = offsets_of(train)[previous >= 0], column(train, "distance")[previous >= 0]
    gait = Gait(float(np.median(abs(true[true != 0])))) if true.any() else Gait()
    if (usable := distance > 0).sum() >= 20:
        gait = gait._replace(straightness=float(np.median(abs(true[usable]) / distance[usable])))
    if (usable := abs(offset) > 0).sum() >= 20:
        true, offset = true[usable], offset[usable]
        length = abs(offset)
        weight = 1 / (length + np.median(length))
        for _ in range(5):  # least squares, reweighted so that wild moves have no say
            stride, lead = np.linalg.lstsq(weight[:, None] * np.c_[offset, offset / length], weight * true, None)[0]
            gait = gait._replace(stride=stride, lead=lead)
            miss, usual = abs(true - gait.expected(offset)), length + 1.5 * np.median(length)
            drift = max(float(np.median(miss / usual)) / 1.18, 0.01)  # 1.18: median length of a 2-D standard normal
            weight = 1 / usual / (1 + (miss / usual / drift / 3) ** 2)
        gait = gait._replace(slip=1.5 * float(np.median(length)) * drift, drift=drift)
    return gait


class Decoder:
    """One kind of evidence and one gait, ready to follow walks."""

    def __init__(self, ground: Trails | Floor, gait: Gait) -> None:
        self.ground, self.gait, self.tree = ground, gait, tree_of(ground.waypoints)
        self.crowding = np.full(len(ground.prior), np.nan)

    def pairs(self, centres: Array, radius: float) -> tuple[Array, Array, Array]:
        """Every waypoint within `radius` of each centre: (centre, waypoint, the way between them)."""
        found = tree_of(centres).sparse_distance_matrix(self.tree, radius, output_type="ndarray")
        return found["i"], found["j"], self.ground.waypoints[found["j"]] - centres[found["i"]]

    def by_offset(self, beam: Array, offset: Array) -> Moves:
        """Gaussian around the reported offset, favouring waypoints that are likely for their area."""
        waypoints, prior, step = self.ground.waypoints, self.ground.prior, self.gait.step
        if len(fresh := beam[np.isnan(self.crowding[beam])]):
            source, target, way = self.pairs(waypoints[fresh], 2.5 * step)
            self.crowding[fresh] = np.bincount(source, prior[target] * np.exp(-0.5 * abs(way / step) ** 2)) / step**2
        noise = max(self.gait.slip + self.gait.drift * float(abs(offset)), self.ground.grain)
        source, target, miss = self.pairs(waypoints[beam] + self.gait.expected(offset), 4.5 * noise)
        miss /= noise * np.exp(1j * np.angle(offset))  # real part along the move: steps err less than headings
        density = np.exp(-0.5 * (miss.real**2 * 1.4 + miss.imag**2 / 1.4)) / noise**2
        return Moves(source, target, density * prior[target] / self.crowding[beam[source]])

    def by_distance(self, beam: Array, distance: float, facing: Array) -> Moves:
        """A ring of the reported distance, or a blur if there is none, on the side the walker faced."""
        reach, blur = (self.gait.step, 0.5) if np.isnan(distance) else (distance * self.gait.straightness, 0.12)
        noise = np.hypot(blur * reach, self.ground.grain / 2)
        source, target, way = self.pairs(self.ground.waypoints[beam], reach + 4 * noise)
        length = abs(way) + 1e-9
        chance = self.ground.prior[target] / (1 + ((length - reach) / noise) ** 2 / 3) ** 2  # bends give a heavy tail
        if np.isnan(facing).all():
            return Moves(source, target, chance / np.bincount(source, chance)[source])
        ahead = (way * np.nan_to_num(facing).conj()[:, None]).real / length
        leaving, arriving = BACKWARD + (2 - 2 * BACKWARD) / (1 + np.exp(-6 * ahead))
        return Moves(source, target, chance * leaving * arriving / np.bincount(source, chance * leaving)[source])

    def decode(self, test: pd.DataFrame, progress: Progress = iter) -> tuple[Array, float]:
        """A position for each row, and the log likelihood of them all."""
        offset, distance = offsets_of(test), column(test, "distance")
        sign, zero = self.gait.compass or (1, np.nan)
        facing = np.exp(1j * (sign * np.radians(column(test, "direction")) + zero))

        def moves(rows: Array, index: int, beam: Array) -> Moves:
            row = rows[index]
            if np.fmax(abs(offset[row]), distance[row]) > 20 * self.gait.step:  # as good as a new walk
                return NO_MOVES
            if np.isnan(offset[row]):
                return self.by_distance(beam, distance[row], facing[rows[index - 1 : index + 1]])
            return self.by_offset(beam, offset[row])

        walks = [np.asarray(rows) for rows in test.groupby("track", sort=False).indices.values()]
        answer, total = np.zeros(len(test), complex), 0.0
        if walks:
            rows_in_turn = zip(
                progress(range(len(test))), self.ground.evidence(test.iloc[np.concatenate(walks)]), strict=True
            )
            for rows in walks:
                evidence = (seen for _, seen in islice(rows_in_turn, len(rows)))
                chances, log_likelihood = forward_backward(self.ground.prior, evidence, partial(moves, rows))
                answer[rows], total = geometric_medians(self.ground.waypoints, chances), total + log_likelihood
        return answer, total


def decoder_for(train: pd.DataFrame, test: pd.DataFrame) -> Decoder:
    """Learn from the training rows. The test rows, without positions, only tell the style of walking."""
    gait = learn_gait(train)
    reported = np.fmax(abs(offsets_of(test)), column(test, "distance"))
    if (reported > 0).any():
        gait = gait._replace(step=float(np.median(reported[reported > 0])))
    if wifi_columns(train):
        return Decoder(Floor(train), gait._replace(step=float(np.fmax(gait.step, 2.5 * GRID))))
    locator = solution.Locator(sites_per_link=SITES_PER_LINK, same_log=False).fit(train)
    spacing = float(np.median(abs(np.diff(locator.map.links)))) or 1.0
    sample = test.sort_values("track", kind="stable")[:80]

    def likeliest(*gaits: Gait) -> Decoder:
        decoders = [Decoder(Trails(locator, gait.step), gait) for gait in gaits]
        return max(decoders, key=lambda decoder: decoder.decode(sample)[1])

    # Lone training points cannot tell how far a walker goes between calls, nor whether the compass
    # points the way of travel or only along the trail. The first walks can.
    if np.isnan(gait.step):
        gait = likeliest(*(gait._replace(step=spacing * 3**power) for power in range(5))).gait
    gait = gait._replace(step=max(gait.step, spacing / 4))
    return likeliest(gait._replace(compass=locator.map.convention), gait)


def locate(train: pd.DataFrame, test: pd.DataFrame, progress: Progress = iter) -> pd.DataFrame:
    """Columns x and y for each test row."""
    answer, _ = decoder_for(train.dropna(subset=POSITION), test).decode(test, progress)
    return pd.DataFrame({"x": answer.imag, "y": answer.real}, test.index)


def cross_validate(train: pd.DataFrame, progress: Progress = iter) -> pd.DataFrame:
    """The miss at each row, with its whole track held out: decoded alone, and as part of its walk."""
    if "track" not in train:
        raise InputError("no track column, and --cv splits by track; for single readings use solution.py --cv")
    misses = []
    for held in progress(solution.folds(pd.factorize(train["track"])[0], [0], "tracks")):
        walks, decoder = train[held], decoder_for(train[~held], train[held])
        tests = {"each reading alone": walks.assign(track=walks.index), "whole walks": walks}
        miss = {name: abs(decoder.decode(test)[0] - positions_of(walks)) for name, test in tests.items()}
        misses.append(pd.DataFrame(miss, walks["track"]))
    return pd.concat(misses)


# ---- Outputs and the command line ----------------------------------------------------------------

EXAMPLES = """examples:
  %(prog)s train.csv walks.csv > answer.txt
  %(prog)s train.csv walks.csv --truth truth.csv --plot walks.png
  %(prog)s train.csv --cv"""


def track_errors(misses: pd.DataFrame) -> pd.DataFrame:
    """One value a track, with the mean of all rows and an honest spread: a walk's rows err together."""
    excess = (misses - misses.mean()).groupby(level=0).sum()
    return misses.mean() + excess * len(excess) / len(misses)


def cv_report(errors: pd.DataFrame) -> str:
    rows = zip(errors.columns, errors.mean(), errors.sem(), strict=True)
    lines = [f"{name:20}{mean:12.2f} m{standard_error:9.2f} m\n" for name, mean, standard_error in rows]
    title = f"5-fold cross-validation by track, {len(errors)} tracks.\n\n"
    return title + f"{'method':20}{'mean distance':>14}{'std error':>11}\n" + "".join(lines)


def walks_figure(train: pd.DataFrame, test: pd.DataFrame, answer: Array) -> Figure:
    figure, (axes,) = solution.new_figure(1)
    metres, unit = (1, "m") if wifi_columns(train) else (1000, "km")
    known, answer, previous = positions_of(train) / metres, answer / metres, previous_rows(test)
    axes.plot(known.imag, known.real, ".", color="0.7", markersize=3, label="training positions")
    steps = np.c_[answer[previous], answer, np.full(len(test), complex(np.nan, np.nan))][previous >= 0].ravel()
    axes.plot(steps.imag, steps.real, ".-", color="#0072b2", markersize=4, lw=1, label="decoded walks")
    starts = answer[previous < 0]
    axes.plot(starts.imag, starts.real, "o", color="#e69f00", markersize=4, label="start of a walk")
    axes.set(title="Decoded walks", xlabel=f"x ({unit})", ylabel=f"y ({unit})", aspect="equal")
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def read_walks(path: Path, required: list[str]) -> pd.DataFrame:
    table = solution.read_table(path, required, ["track", "dx", "dy", "distance", *READING, "wifi_.+"], label="track")
    with solution.naming(path):
        if ("dx" in table) != ("dy" in table):
            raise InputError("found only one of the columns dx and dy; give both or neither")
        if "track" in table and len(lines := table.index[table["track"] == ""]):
            raise InputError(f"line {lines[0]}, column track: blank; name the walk on every row")
        if len(lines := table.index[column(table, "distance") < 0]):
            raise InputError(f"line {lines[0]}, column distance: negative; give the length walked, or leave it blank")
    return table


def solve(argv: Sequence[str] | None) -> Outcome:
    parser = solution.Parser("Locate every row of whole walks, from elevation and direction or from Wi-Fi.", EXAMPLES)
    args = parser.checked(argv)
    if not (args.test or args.cv):
        parser.error("give a test file or --cv")
    train = read_walks(args.train, POSITION)
    test = read_walks(args.test, ["track"]) if args.test else train
    if not {*wifi_columns(train)} & {*test}:
        for path, table in ((args.train, train), (args.test, test)):
            if not {*READING} <= {*table}:
                raise InputError(
                    f"{path}: expected columns elevation and direction, or wifi_* ones that both files have"
                )
        solution.check_same_unit(train, test, args.test)
        train = train.drop(columns=wifi_columns(train))
    truth = solution.read_truth(args.truth, len(test)) if args.truth else None
    blank = train[POSITION if wifi_columns(train) else POSITION + READING].isna().any(axis=1)
    notes, train = solution.note_rows(args.train, blank, "with a blank left out"), train.dropna(subset=POSITION)
    with solution.naming(args.train):
        if args.cv:
            errors = track_errors(cross_validate(train, solution.progress_bar))
            text, draw = cv_report(errors), partial(solution.comparison_figure, errors, "mean distance (m)")
        else:
            answer = locate(train, test, solution.progress_bar)
            text, draw = solution.answer_text(answer), partial(walks_figure, train, test, positions_of(answer))
    if truth is not None:
        notes.append(f"mean distance {abs(positions_of(answer) - truth).mean():.2f} m")
    files = {args.plot: solution.picture(draw(), args.plot)} if args.plot else {}
    return Outcome(text, files, notes).sent_to(args.output)


def main(argv: Sequence[str] | None = None) -> int:
    return solution.main(argv, solve)


if __name__ == "__main__":
    sys.exit(main())
