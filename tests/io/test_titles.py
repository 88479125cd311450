"""Public surveys run as they are distributed."""

import re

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
    assert walk(form(train), test).out == clean.out
    assert WalkLocator().fit(form(train)).predict(test).to_numpy() == pytest.approx(clean.rows, abs=0.006)


def test_a_floor_is_rounded_or_absent_but_never_dropped_in_silence(walk):
    train, test = TABLE[:80], wifi(TABLE[80:])
    assert walk(train.assign(floor=train["floor"] + 4e-16), test) == walk(train, test)
    assert walk(train.assign(floor=np.nan), test) == walk(train.drop(columns="floor"), test)
    assert (
        "holding no dBm: Level; if one numbers the floors" in walk(train.rename(columns={"floor": "Level"}), test).err
    )


def test_cold_weather_is_no_wifi(walk):
    assert walk(LINE.replace("n\n", "n,temperature\n").replace(",90", ",90,-30"), WALK) == walk(LINE, WALK)


def test_a_radios_own_signal_beside_elevations_is_no_wifi(walk):
    train, test = (
        re.sub(r"(?<=\d)\n|(?<=,)\n", ",-71\n", text.replace("\n", ",RSSI (dBm)\n", 1)) for text in (LINE, WALK)
    )
    assert "-71" in train and walk(train, test) == walk(LINE, WALK)


def test_a_row_for_each_reading_is_refused_with_the_line_that_pivots_it(walk):
    table = TABLE[:40].drop(columns="floor").rename_axis("scan").reset_index()
    table = table.melt(["scan", "x", "y"], var_name="bssid", value_name="rssi").dropna()
    result = walk(table, wifi(TABLE[80:]))
    assert result.refused("train.csv", "rssi", "pivot_table")
    assert len(walk(eval(result.err.split("in pandas, ")[1]), wifi(TABLE[80:])).rows) == 10


def test_columns_that_were_guessed_at_are_named(walk):
    train = TABLE[:80].assign(GeoZ=-40.0 - TABLE.index[:80] % 9, steps=range(80))
    taken, dropped = walk(train, wifi(TABLE[80:])).err.splitlines()
    assert taken.endswith("by their numbers: GeoZ") and dropped.endswith("holding no dBm: steps")


@pytest.mark.parametrize("titles", ["AP1,AP1 (5 GHz),AP2", 'AP1 (2.4 GHz),AP1 (5 GHz),"AP1 (dBm, 6 GHz)"'])
def test_each_band_is_an_access_point(walk, titles):
    assert walk(*(text.replace("wifi_1,wifi_2,wifi_3", titles) for text in (SCANS, ASKED))) == walk(SCANS, ASKED)


def test_two_stand_ins_under_a_plain_title_are_both_unheard(walk):
    named = TABLE.fillna(0).rename(columns=lambda name: name.replace("wifi_", "room "))
    named[:9] = named[:9].replace(0, 127).assign(floor=named["floor"][:9])
    assert walk(named[:80], named[80:]).out == walk(TABLE[:80], TABLE[80:]).out


def test_a_fault_is_named_by_the_files_own_title(walk):
    assert walk(TABLE.assign(wifi_3=TABLE["wifi_3"] + 256), wifi(TABLE)).refused("train.csv", "column wifi_3", "256")
    assert walk("x,y,floor_id,wifi_1\n0,0,F1,-40\n", ASKED).refused("line 2, column floor_id")


def test_half_stated_units_of_moves_are_refused(walk):
    assert walk(SCANS, "track,dx (ft),dy," + ASKED.replace("\n-", "\na,1,1,-")).refused("dx and dy", "unit")


def test_a_garbled_strength_under_any_title_is_named(walk):
    assert walk(SCANS.replace("wifi_2", "guest").replace("-55,-80", "-5S,-80"), ASKED).refused("line 3", "guest")
