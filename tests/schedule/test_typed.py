"""Numbers, times and keys as people type them."""

from datetime import UTC, datetime, time, timedelta

import pytest

from vivad.model import settings
from vivad.model.cron import parse_cron
from vivad.model.errors import VivaError
from vivad.model.hours import parse_hours
from vivad.model.keys import parse_keys
from vivad.model.moments import parse_duration, parse_moment
from vivad.model.zones import find_zone

NOON = datetime(2027, 1, 4, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("read", "text", "meant"),
    [
        (settings.DAILY_MAX_COST.parse, "$10", 10),
        (settings.MAX_RUNNING.parse, "８", 8),
        (settings.time_of_day, "７：３０", time(7, 30)),
        (parse_duration, "半小时", 1800),
        (parse_duration, "两个半小时", 9000),
        (parse_hours, "周一-周五 22:00-7:00", parse_hours("mon-fri 22:00-7:00")),
        (parse_hours, "周一到周五晚上十点到早上七点；周末", parse_hours("mon-fri 22:00-7:00; sat-sun")),
        (lambda text: parse_cron(text, "UTC", 0).expression, "0 9 * * 周一-周五", "0 9 * * mon-fri"),
        (lambda text: find_zone(text).utcoffset(NOON), "UTC+8", timedelta(hours=8)),
        (lambda text: f"{parse_moment(text, NOON):%d %H:%M}", "半夜2点", "05 02:00"),
        (lambda text: f"{parse_moment(text, NOON):%d %H:%M}", "半夜11点", "04 23:00"),
        (lambda text: f"{parse_moment(text, NOON):%d %H:%M}", "今晚5点半", "04 17:30"),
        (parse_keys, "n=N ==ctrl+e", {"n": "N", "=": "ctrl+e"}),
    ],
)
def test_it_is_read_as_meant(read, text, meant):
    assert read(text) == meant


@pytest.mark.parametrize(
    ("read", "text"),
    [(settings.MAX_RUNNING.parse, "$8"), (find_zone, "UTC+30"), (parse_keys, "n=j"), (parse_keys, "n=N d=N")],
)
def test_it_is_refused(read, text):
    with pytest.raises(VivaError):
        read(text)


def test_runs_go_on_with_no_timeout(viva):
    for key in ("timeout", "stall"):
        assert viva.call("config.set", key=key, value="none")["value"] is None
    assert viva.restart().finish("true")["success"] and viva.call("config.get", key="timeout")["value"] is None
