import pytest

from vivad.model.record import stamp
from vivad.policy.hold_rules import Hold, lifts_at, outlasts, strikes_after

PAST, SOON, LATER = stamp(2000), "2998-01-01", "2999-01-01"


def hold(until=SOON):
    names = dict.fromkeys(("id", "account", "reason", "detail", "engine", "execution_id", "login"), "")
    return Hold(**names, since=stamp(1000), until=until, strikes=2)


@pytest.mark.parametrize(("before", "started", "strikes"), [(None, 1001, 1), (hold(), 999, 2), (hold(), 1001, 3)])
def test_only_a_run_that_began_after_the_hold_is_another_strike(before, started, strikes):
    assert strikes_after(before, stamp(started)) == strikes


@pytest.mark.parametrize(
    ("reason", "strikes", "resets_in", "seconds"),
    [
        ("rate_limited", 1, None, 120),
        ("rate_limited", 3, None, 480),
        ("network_unreachable", 5000, None, 7200),
        ("rate_limited", 1, 86400, 86400),
        ("rate_limited", 1, -500, 120),  # before the run began, so it is stale
        ("rate_limited", 1, 1, 1),
        ("rate_limited", 4, 1, 16),
        ("rate_limited", 5000, 1, 7200),
        ("overloaded", 2, None, 240),
        ("overloaded", 9, None, 900),
        ("auth_failed", 1, None, 120),
        ("auth_failed", 5000, None, 7200),
        ("auth_failed", 2, None, 240),
    ],
)
def test_how_long_a_hold_lasts(reason, strikes, resets_in, seconds):
    assert lifts_at(reason, strikes, stamp(900), 1000, resets_in and 1000 + resets_in, 120) == 1000 + seconds


@pytest.mark.parametrize(
    ("before", "until", "stays"),
    [
        (None, SOON, False),
        (hold(PAST), PAST, False),
        (hold(SOON), LATER, False),
        (hold(LATER), SOON, True),
    ],
)
def test_a_hold_in_force_is_never_shortened(before, until, stays):
    assert outlasts(before, until) is stays
