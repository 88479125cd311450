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
