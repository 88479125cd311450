"""Reading phone traces."""

import pytest

from conftest import TRACE, trace_of

ODDITIES = {
    "no end time": lambda text: text[: text.index("#\tendTime")],
    "no line ends": lambda text: text.replace("\n157", "157").replace("\n#\tend", "#\tend"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "a cut line": lambda text: text + "1570000005000\tTYPE_WAYPOINT\t9\n1570000005000\tTYPE_WIFI\tcut",
    "a garbled line": lambda text: (
        text + "15700\0\0\tTYPE_WAYPOINT\tx\ty\n1570000005000\tTYPE_ACCELEROMETER\t1\tnan\t-\n"
    ),
}


@pytest.mark.parametrize("oddity", [str, *ODDITIES.values()], ids=["clean", *ODDITIES])
def test_every_oddity_is_read(oddity):
    trace = trace_of(oddity(TRACE))
    assert (trace.waypoints - [1570000000, 0, 0]).tolist() == [[1, 1, 2], [2, 3.5, 4]]
    assert trace.sensors["ACCELEROMETER"][:, 1:].tolist() == [[0.1, 0.2, 9.8]]
    assert trace.wifi[["access_point", "dbm"]].values.tolist() == [
        ["one", -50],
        ["two", -60],
        ["one", -50],
        ["two", -65],
    ]
