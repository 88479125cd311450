"""Public surveys run as they are distributed."""

import numpy as np
import pandas as pd
import pytest

import simulate
from conftest import ASKED, LINE, SCANS, WALK, wifi
from walking import WalkLocator

TABLE = simulate.simulate_survey(0, 90, routers=12)


def like_sod(table):
    names = {"x": "ECoord", "y": "NCoord", "floor": "FloorID"}
    return table.fillna(100).rename(columns=lambda name: names.get(name, name.replace("wifi_", "MAC"))).assign(UserID=3)


def like_rtt(table):
    signals = wifi(table).fillna(-200).rename(columns=lambda name: f"AP{name[5:]} RSS(dBm)")
    times = (-30 * signals - 2000).rename(columns=lambda name: name.replace("RSS(dBm)", "RTT(mm)"))
    place = table[["x", "y", "floor"]].rename(columns=str.upper)
    return pd.concat([pd.Series(table.index, table.index, name=""), place, times, signals], axis=1).assign(
        **{"LOS APs": "1 2"}
    )


def numbered(table):
    return table.rename(columns=lambda name: name.removeprefix("wifi_"))


def by_network(table):
    named = table.fillna(-110).rename(columns=lambda name: name.replace("wifi_", "café "))
    return named.assign(time=1.7e12 + table.index, note="ok", lon=-73.98, temperature=-5.0 - table.index % 3)


@pytest.mark.parametrize("form", [like_sod, like_rtt, numbered, by_network])
def test_a_column_of_dbm_is_an_access_point_whatever_its_title(walk, form):
    train, test = TABLE[:80], form(TABLE[80:]).drop(columns=["x", "y", "floor"], errors="ignore")
    clean = walk(train, wifi(TABLE[80:]))
    assert walk(form(train), test) == clean
    assert WalkLocator().fit(form(train)).predict(test).to_numpy() == pytest.approx(clean.rows, abs=0.006)


def test_a_floor_is_rounded_or_absent_but_never_dropped_in_silence(walk):
    train, test = TABLE[:80], wifi(TABLE[80:])
    assert walk(train.assign(floor=train["floor"] + 4e-16), test) == walk(train, test)
    assert walk(train.assign(floor=np.nan), test) == walk(train.drop(columns="floor"), test)
    assert "'level' is ignored" in walk(train.rename(columns={"floor": "Level"}), test).err


def test_cold_weather_is_no_wifi(walk):
    assert walk(LINE.replace("n\n", "n,temperature\n").replace(",90", ",90,-30"), WALK) == walk(LINE, WALK)


def test_scales_and_half_stated_units_of_moves_are_refused(walk):
    assert walk(LINE, WALK.replace("distance", "distance (0.1 km)")).refused("test.csv", "scale")
    assert walk(SCANS, "track,dx (ft),dy," + ASKED.replace("\n-", "\na,1,1,-")).refused("dx and dy", "unit")


def test_a_garbled_strength_under_any_title_is_named(walk):
    assert walk(SCANS.replace("wifi_2", "guest").replace("-55,-80", "-5S,-80"), ASKED).refused("line 3", "guest")
