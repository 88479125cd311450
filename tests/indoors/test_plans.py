"""Reading floor plans."""

import pytest


def test_the_plan_is_the_outline_less_the_shops_in_metres(plan):
    assert plan.corridors.bounds == pytest.approx((0, 0, 52, 76)) and plan.corridors.area == pytest.approx(
        52 * 76 - 2400
    )
