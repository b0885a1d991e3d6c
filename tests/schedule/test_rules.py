import json
import random
import subprocess
import sys
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from vivad.model.errors import VivaError
from vivad.model.hours import next_opening, parse_hours
from vivad.model.schedule_rules import local, next_times, parse_rule
from vivad.schedule.accounting import Missed, account, rewound

NOW = datetime.fromisoformat("2027-01-02T12:00:30Z").timestamp()
DAY = 86400
CASES = json.loads(Path(__file__).with_name("cron_cases.json").read_text())


def rule(cron=None, every=None, at=None, tz="UTC"):
    return parse_rule(cron, every, at, tz, NOW)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["note"])
def test_cron_cases(case):
    cron = rule(case["expr"], tz=case["tz"])
    times = next_times(cron, datetime.fromisoformat(case["start"]).timestamp(), 3)
    assert [local(cron, time).isoformat() for time in times] == case["next"]


@pytest.mark.parametrize(
    ("weekdays", "days"),
    {
        "sat-sun": [3, 9, 10],
        "FRI-SUN": [3, 8, 9],
        "6-0": [3, 9, 10],
        "sun-sun": [3, 10, 17],
        "sun-mon": [3, 4, 10],
        "Saturday-Sunday": [3, 9, 10],
        "tues，thurs": [5, 7, 12],
    }.items(),
)
def test_ranges_with_sunday(weekdays, days):
    cron = rule(f"0 9 * * {weekdays}")
    assert [local(cron, time).day for time in next_times(cron, NOW, 3)] == days


def cron_by_the_minute(minutes, hours, weekdays, fixed, zone, start, end):
    """Vixie cron's own loop: wake each minute, and run fixed times for each face that the clock newly passed."""

    def matches(face):
        return face.minute in minutes and face.hour in hours and face.isoweekday() in weekdays

    seen = datetime.fromtimestamp(start, zone).replace(tzinfo=None)
    for moment in range(start + 60, end, 60):
        face = datetime.fromtimestamp(moment, zone).replace(tzinfo=None)
        passed = [seen + timedelta(minutes=n + 1) for n in range((face - seen) // timedelta(minutes=1))]
        seen = max(seen, face)
        if any(map(matches, passed if fixed else [face])):
            yield moment


@pytest.mark.parametrize(
    ("zone", "days"),
    {
        "America/New_York": ["03-14", "11-07"],
        "America/Santiago": ["04-04", "09-05"],
        "America/Havana": ["03-14", "11-07"],
        "America/Nuuk": ["03-28", "10-31"],
        "Australia/Lord_Howe": ["04-04", "10-03"],
        "Antarctica/Troll": ["03-28", "10-31"],
    }.items(),
)
def test_clock_changes_agree_with_cron_by_the_minute(zone, days):
    chance = random.Random(zone)
    for day in days * 6:
        minute, minutes = chance.choice([("*/20", {0, 20, 40}), ("0,30", {0, 30}), ("15", {15})])
        hour, hours = chance.choice([("*", range(24)), ("0", {0}), ("1-3", {1, 2, 3}), ("3", {3}), ("0,23", {0, 23})])
        weekday, weekdays = chance.choice([("*", range(8)), ("sun", {7}), ("sat", {6})])
        cron = rule(f"{minute} {hour} * * {weekday}", tz=zone)
        start = int(datetime.fromisoformat(f"2027-{day}T00:00Z").timestamp()) - DAY
        fixed = "*" not in minute + hour
        expected = list(cron_by_the_minute(minutes, hours, weekdays, fixed, ZoneInfo(zone), start, start + 2 * DAY))
        assert next_times(cron, start, len(expected)) == expected, cron
        for moment in range(start, int(max(expected, default=0)), 1700):
            ahead = [firing for firing in expected if firing > moment]
            assert cron.after(moment + 0.5) == ahead[0], cron
            assert cron.between(moment, expected[-1]) == (len(ahead), ahead[-1]), cron


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cron": "0 0 30 2 *"}, "never fire"),
        ({"cron": "0 0 31 apr,jun *"}, "never fire"),
        ({"cron": "0 0 */31 * 1#2"}, "never fire"),
        ({"cron": "0 0 9 * * *"}, "five"),
        ({"cron": ""}, "five"),
        ({"cron": "0 9 ? * mon"}, "not part of cron"),
        ({"cron": "CRON_TZ=UTC 0 9 * * *"}, "time zone"),
        ({"cron": "@often"}, "macro"),
        ({"cron": "@reboot"}, "no time"),
        ({"cron": "60 * * * *"}, "bad minute"),
        ({"cron": "0 0 32 * *"}, "bad day-of-month"),
        ({"cron": "0 0 * * fri-mon"}, "bad day-of-week"),
        ({"cron": "@daily", "tz": "Mars/Olympus"}, "time zone"),
        ({"cron": "@daily", "tz": "../../etc"}, "time zone"),
        ({"cron": "@daily", "tz": "Asia"}, "time zone"),
        ({"every": "0.5s"}, "too often"),
        ({"at": "2026-01-01T00:00"}, "has passed"),
        ({}, "exactly one"),
        ({"every": "1h", "at": "02:00"}, "exactly one"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(VivaError, match=cause):
        rule(**options)


def test_words():
    assert rule("0 9 * * 1-5", tz="Asia/Shanghai").words() == "At 09:00 on Monday through Friday (Asia/Shanghai)"
    assert rule("0 0 1-31 * 1").words() == rule("@daily").words() == "At 00:00 every day (UTC)"
    assert rule("*/90 * * * *").words() == rule("@hourly").words()
    assert rule("0 */18 * * *").words() == "At 00:00 and 18:00 every day (UTC)"
    assert rule(every="90m").words() == "Every 1h30m"
    assert rule(at="02:00").words() == "Once, on Sunday 2027-01-03 at 02:00:00 (UTC)"


def test_a_bad_field_is_told_what_it_takes():
    with pytest.raises(VivaError) as refusal:
        rule("0 22-2 * * *")
    assert "0-23" in refusal.value.hint and "22-23,0-2" in refusal.value.hint


def test_the_zone_is_that_of_the_machines_clock_even_where_it_has_no_name():
    assert [rule("@daily", tz=name).zone.lower() for name in ("utc", "asia/shanghai")] == ["utc", "asia/shanghai"]
    script = "from vivad.model.zones import find_zone; print(find_zone())"
    assert subprocess.check_output([sys.executable, "-c", script], env={"TZ": "ABC-14"}) == b"Etc/GMT-14\n"


def settle(rule, now, uptime=DAY, catch_up=True):
    return account(rule, NOW, rule.after(NOW), now, uptime=uptime, catch_up=catch_up)


def test_on_time_caught_up_and_missed():
    hourly, one, two = rule(every="1h"), NOW + 3600, NOW + 7200
    assert settle(hourly, one - 1).run is None
    on_time = settle(hourly, one + 0.01)
    assert (on_time.run, on_time.caught_up, on_time.missed, on_time.next_at) == (one, False, [], two)
    assert settle(hourly, one + 5, uptime=1).caught_up
    late = settle(hourly, two + 600)
    assert (late.run, late.caught_up, late.missed) == (two, True, [Missed(one, one, 1)])
    dropped = settle(hourly, two + 600, catch_up=False)
    assert (dropped.run, dropped.missed) == (None, [Missed(one, one, 1), Missed(two, two, 1)])
    once = settle(rule(at="in 1h"), two)
    assert (once.run, once.caught_up, once.next_at) == (one, True, None)


def test_a_long_gap_is_counted_not_listed():
    end = NOW + 365 * DAY
    assert settle(rule(every="1s"), end).missed == [Missed(NOW + 1, end - 1, 365 * DAY - 1)]
    assert settle(rule("* * * * *", tz="Europe/Berlin"), end).missed == [Missed(NOW + 30, end - 90, 365 * 1440 - 1)]


def test_a_clock_set_back_repeats_nothing_unless_it_was_wrong_by_hours():
    hourly, through = rule(every="1h"), NOW + 100 * 3600
    assert rewound(hourly, through, through - 7200) is None
    assert account(hourly, through, through + 3600, through - 3600, uptime=DAY, catch_up=True).run is None
    next_at = rewound(hourly, through, NOW + 10)
    assert account(hourly, through, next_at, next_at, uptime=DAY, catch_up=True).run == NOW + 3600
    forward_again = account(hourly, through, next_at, through + 10, uptime=DAY, catch_up=True)
    assert (forward_again.run, forward_again.missed, forward_again.next_at) == (None, [], through + 3600)


@pytest.mark.parametrize(
    ("hours", "now", "opens"),
    [
        ("22:00-07:00", "01-04T06:59", None),
        ("22:00-07:00", "01-04T07:00", "01-04T22:00:00-05:00"),
        ("Mon-Fri 7pm-8am; sat-sun", "01-02T13:00", None),
        ("mon-fri 7pm-8am, sat-sun", "01-04T03:00", "01-04T19:00:00-05:00"),
        ("mon,wed 9:00-24:00", "01-04T03:00", "01-04T09:00:00-05:00"),
        ("22：00–07：00", "01-04T07:00", "01-04T22:00:00-05:00"),
        ("fri-mon", "01-05T03:00", "01-08T00:00:00-05:00"),
        ("02:30-06:00", "03-14T01:00", "03-14T03:00:00-04:00"),
        ("01:00-01:30", "11-07T01:45", "11-07T01:00:00-05:00"),
    ],
)
def test_working_hours(hours, now, opens):
    now = datetime.fromisoformat(f"2027-{now}").replace(tzinfo=ZoneInfo("America/New_York"))
    assert next_opening(parse_hours(hours), now) == (opens and datetime.fromisoformat(f"2027-{opens}").timestamp())


@pytest.mark.parametrize("hours", ["", "9-5", "22:00", "25:00-07:00", "monkey 9am-5pm", "mon" * 100 + "!"])
def test_bad_working_hours(hours):
    with pytest.raises(VivaError, match="working hours"):
        parse_hours(hours)
