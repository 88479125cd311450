"""The files of a Kaggle folder."""

from walking.phones import folders


def test_floor_names():
    assert [folders.level_of(name) for name in ("F1", "1F", "F2", "B1", "1B", "B2", "LM")] == [
        0,
        0,
        1,
        -1,
        -1,
        -2,
        None,
    ]


def test_a_trace_can_be_read_by_itself(original):
    trace = folders.read_trace(original / "train/site0/F1/site0F1x0.txt")
    assert len(trace.waypoints) == 8 and trace.start == 1_570_000_000 and len(trace.sensors["GYROSCOPE"]) > 1000
