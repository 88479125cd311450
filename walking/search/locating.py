"""From rows to answers: choose the stations, decode them, try the moves, and fill in the rows between."""

from collections import deque
from collections.abc import Iterator
from enum import IntEnum
from itertools import islice

import numpy as np
import pandas as pd

from solution import Array, Progress, positions_of
from walking.log import Log, first_rows, walk_numbers
from walking.search.answers import answers
from walking.search.decoder import Hypothesis, Walk, decode
from walking.search.fixes import Fixes, fixes_of, usable_fixes, with_fixes
from walking.search.ground import Evidence, Ground, Route
from walking.search.moves import MOVE, Gait, Moves, moves_between
from walking.search.stations import LEAST_MOVE, News, Stations, stations_of
from walking.search.trial import by_suspicion, rival_gait, wrong_moves


class Basis(IntEnum):
    """What a walk is located by. Its circles are too small or too large by a factor of each kind's own."""

    ONE_READING = 0
    READINGS = 1
    MOVES = 2
    FIXES = 3


def without_moves(log: Log) -> Log:
    return log._replace(rows=log.rows.drop(columns=MOVE, errors="ignore"))


def walked(gait: Gait, log: Log, stations: Stations) -> tuple[Moves, Array]:
    """The `moves` and the `path` of a route."""
    scaled, first = gait.scaled(log.rows), first_rows(log.rows)
    for field in scaled:
        field[first] = np.nan
    return gait.judged(moves_between(stations, scaled), stations.given), np.nan_to_num(scaled.offset).cumsum()


def route_of(ground: Ground, log: Log, news: News, spaced_by: Log) -> Route:
    """The stations are chosen by the moves of the same rows `spaced_by`."""
    gait, first = ground.transitions.gait, first_rows(log.rows)
    spacing = gait.scaled(spaced_by.rows)
    stations = stations_of(first, spacing.offset, spacing.length(), ground.transitions.apart, news)
    moves, path = walked(gait, log, stations)
    walks = np.split(np.arange(len(stations.row)), np.flatnonzero(first[stations.row]))[1:]
    return Route(stations, moves, news.elsewhere[stations.row], path, walks)


def prepared(ground: Ground, test: Log, trust_moves: bool) -> tuple[Route, Evidence, Fixes]:
    """Moves that are not trusted have no say in the stations, nor in what the readings are worth."""
    waypoints = ground.transitions.waypoints
    heard, news = ground.heard(test)
    fixes = usable_fixes(test.rows, waypoints)
    news = news._replace(new=news.new | fixes.known(), repeated=news.repeated & ~fixes.known())
    route = route_of(ground, heard, news, heard if trust_moves else without_moves(heard))
    evidence = ground.evidence(heard, route if trust_moves else route.unmoved())
    return route, evidence._replace(emissions=with_fixes(evidence.emissions, fixes, route, waypoints)), fixes


def hypotheses_for(ground: Ground, route: Route, evidence: Evidence, stations: Array) -> list[Hypothesis]:
    facings = [facing[stations] for facing in evidence.facings]
    return ground.transitions.hypotheses(route.moves.take(stations), route.elsewhere[stations], facings)


def walks_along(ground: Ground, route: Route, evidence: Evidence) -> Iterator[Walk]:
    for stations in route.walks:
        own = islice(evidence.emissions, len(stations))
        hypotheses = hypotheses_for(ground, route, evidence, stations)
        hedge = evidence.lone_hedge if len(stations) == 1 else 0
        yield Walk(ground.transitions.waypoints, own, hypotheses, evidence.biases, evidence.bias_kept, hedge)
        deque(own, maxlen=0)  # a trial may stop early


def at_rows(found: pd.DataFrame, route: Route) -> pd.DataFrame:
    """The answers of the stations, for every row. Those between two follow the path that they report."""
    stations = route.stations
    position = route.path + stations.between(positions_of(found) - route.path[stations.row])
    rows = found.iloc[stations.of_rows()].reset_index(drop=True)
    return rows.assign(x=position.imag, y=position.real, radius=stations.between(found["radius"].to_numpy()))


def basis_of(route: Route, fixes: Fixes) -> Array:
    """For each station, what its walk is located by."""
    sizes = np.array([len(stations) for stations in route.walks], int)
    walk = np.repeat(np.arange(len(sizes)), sizes)
    fixed = np.isin(walk, walk[route.stations.before[fixes.known()]])
    moved = np.isin(walk, walk[~route.moves.unmeasured()])
    return np.select([fixed, sizes[walk] == 1, moved], [Basis.FIXES, Basis.ONE_READING, Basis.MOVES], Basis.READINGS)


def decoded(ground: Ground, test: Log, progress: Progress = iter) -> tuple[pd.DataFrame, pd.DataFrame]:
    """For the rows of one walk after another: their answers, and the fit of each station, indexed by walk."""
    route, evidence, fixes = prepared(ground, test, trust_moves=True)
    walks = zip(walks_along(ground, route, evidence), progress(route.walks), strict=True)
    found = answers(posterior for walk, _ in walks for posterior in decode(walk))
    fits = found.set_axis(walk_numbers(test.rows)[route.stations.row]).assign(
        alone=(found["alone_y"] + 1j * found["alone_x"]).to_numpy(),
        path=route.path[route.stations.row],
        run=np.isnan(route.moves.offset).cumsum(),  # the path has a shape only between unknown offsets
    )
    found = found[["x", "y", "floor", "radius"]].assign(basis=basis_of(route, fixes))
    return at_rows(found, route), fits


def trials(ground: Ground, test: Log, rival: Gait | None) -> Iterator[tuple[Walk, list[list[Hypothesis]]]]:
    """Each walk with a station for every new reading; its hypotheses without moves, and under any `rival`."""
    route, evidence, _ = prepared(ground, test, trust_moves=False)
    unmoved = route.unmoved()
    mended = [route._replace(moves=walked(rival, test, route.stations)[0])] if rival else []
    for walk, stations in zip(walks_along(ground, route, evidence), route.walks, strict=True):
        may_rest = walk.hypotheses[0].may_rest  # the same on both sides, since a rest speaks against no move
        by_offsets = not np.isnan(route.moves.offset[stations[1:]]).any()  # those earn nothing from the compass
        others = hypotheses_for(ground, unmoved, evidence._replace(facings=()) if by_offsets else evidence, stations)
        others = [one._replace(may_rest=may_rest) for one in others]
        yield walk, [others, *(hypotheses_for(ground, one, evidence, stations) for one in mended)]


def rows_of(walk: Array, chosen: Array) -> Array:
    """The rows of the chosen walks, in their order."""
    rank = pd.Index(chosen).get_indexer(pd.Index(walk))
    return np.argsort(rank, kind="stable")[np.count_nonzero(rank < 0) :]


def as_decoded(ground: Ground, test: Log) -> Log:
    """The walks, one after another, less what their moves would only seem to tell.

    An unknown move between two runs that are long enough to locate may be a pause in the recording. Vague
    readings cannot show that, so it starts a new walk. A walk that never moves may have a dead step counter,
    so it does without moves: if it does stand still, its readings say so.
    """
    length = ground.transitions.gait.scaled(test.rows).length()
    first = first_rows(test.rows)
    start = np.flatnonzero(first | np.isnan(length))
    length = np.where(first, 0, np.nan_to_num(length))
    run = np.add.reduceat(length, start)
    both_move = np.minimum(run[1:], run[:-1]) >= ground.transitions.apart
    first[start[1:][both_move & (run[1:] + run[:-1] >= 2 * ground.self_locating)]] = True
    walk = first.cumsum()
    has_moved = np.bincount(walk, length)[walk] > LEAST_MOVE * ground.transitions.apart
    moves = {name: test.rows[name].where(has_moved) for name in MOVE if name in test.rows}
    return test._replace(rows=test.rows.assign(track=walk, **moves))


def locate(ground: Ground, test: Log, progress: Progress = iter) -> pd.DataFrame:
    """x, y, floor, radius and `basis` for each row; whether its moves were `set_aside`, and if its `fix_off_map`."""
    order = np.argsort(walk_numbers(test.rows), kind="stable")
    log = as_decoded(ground, test.take(order)) if len(order) else test
    walk = walk_numbers(log.rows)
    answer, fits = decoded(ground, log, progress)
    answer["set_aside"] = False
    measured = ~ground.transitions.gait.scaled(log.rows).unmeasured() & ~first_rows(log.rows)
    if measured.any():
        suspects = by_suspicion(fits.loc[np.unique(walk[measured])])
        rival = rival_gait(ground.transitions.gait, fits)
        wrong = suspects[wrong_moves(trials(ground, log.take(rows_of(walk, suspects)), rival), len(suspects))]
        if len(rows := rows_of(walk, wrong)):
            again = decoded(ground, without_moves(log.take(rows)), progress)[0].assign(set_aside=True)
            answer = pd.concat([answer[~answer.index.isin(rows)], again.set_axis(rows)]).sort_index()
    waypoints = ground.transitions.waypoints
    answer["fix_off_map"] = fixes_of(log.rows, waypoints).off_the_map(waypoints)
    return answer.iloc[np.argsort(order)].set_axis(test.rows.index)
