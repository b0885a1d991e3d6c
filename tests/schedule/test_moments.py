from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vivad.model.errors import VivaError
from vivad.model.moments import MAX_DURATION, format_duration, parse_duration, parse_moment

NEW_YORK = ZoneInfo("America/New_York")
SATURDAY = datetime(2027, 1, 2, 13, 0, tzinfo=NEW_YORK)


@pytest.mark.parametrize(
    ("text", "seconds"),
    {"90s": 90, "1h30m": 5400, " 1H 30M ": 5400, "2d": 172800, "1.5h": 5400, "2 hours": 7200, "３０分钟": 1800}.items(),
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "5", "-5s", "1h30", "1M", "1mo", "infs", "1e9s", "9999d", "1s" * 1000])
def test_bad_durations(text):
    with pytest.raises(VivaError):
        parse_duration(text)


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(0, MAX_DURATION))
def test_a_formatted_duration_reads_back(seconds):
    assert parse_duration(format_duration(seconds)) == seconds


MOMENTS = {
    "01-02T13:00": ["now"],
    "01-02T14:30": ["14:30", "2:30 PM", "at 2:30pm", "in 1h30m", "90m", "90分钟后", "下午两点半", "sat 14:30"],
    "01-02T13:30": ["1.30 p.m.", "半小时后", "三十分钟后"],
    "01-02T14:00": ["in an hour", "一个小时后"],
    "01-02T21:00": ["tonight 9:00", "9pm tonight", "tonight at 9pm", "今晚九点"],
    "01-02T09:00": ["today 9am"],
    "01-03T00:00": ["midnight", "12am", "2027-01-03", "今晚12点"],
    "01-03T02:00": ["02:00", "2am", "tonight 2am", "凌晨2点", "2027-01-03T07:00Z", "2027-01-03 15:00:00+08:00"],
    "01-03T09:00": ["tomorrow 9am", "9am tomorrow", "9 am tomorrow", "Tomorrow at 9:00", "明天 9:00", "明早９：００"],
    "01-03T12:00": ["noon", "12pm", "明天中午十二点", "周日 12:00"],
    "01-04T14:30": ["mon 14:30", "on Monday, 2:30pm", "下周一14点30分", "2027-01-04T14:30", "2027/1/4 2:30pm"],
    "01-05T23:25": ["tue 23:25", "tuesday 11:25pm", "2027年1月5日 二十三点二十五分"],
    "01-05T09:15": ["Jan 5 9:15am", "5th January 2027, 9:15", "on jan. 5 at 9:15", "1月5号上午九点一刻", "礼拜二 9:15"],
    "01-05T09:00": ["2027年1月5号9点钟", "1月5日 9点整", "68 hours from now"],
    "01-09T13:00": ["sat 13:00"],
}


@pytest.mark.parametrize(("text", "moment"), [(text, moment) for moment, texts in MOMENTS.items() for text in texts])
def test_moments(text, moment):
    assert parse_moment(text, SATURDAY).isoformat() == f"2027-{moment}:00-05:00"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "9",
        "tomorrow",
        "mon",
        "next mon 9am",
        "3/4 9am",
        "feb 30 9am",
        "may 9am",
        "25:00",
        "13pm",
        "monkey 9am",
        "2027-02-30 09:00",
        "tomorrow midnight",
        "9am pst",
        "0001-01-01T00:00+14:00",
        "2027-03-14 02:30",
        "2027-11-07 01:30",
    ],
)
def test_ambiguous_or_impossible_moments_are_refused(text):
    with pytest.raises(VivaError) as refusal:
        parse_moment(text, SATURDAY)
    assert refusal.value.code == "INVALID" and refusal.value.hint


def test_a_date_without_a_year_is_the_next_one():
    assert parse_moment("jan 1 9am", SATURDAY).isoformat() == "2028-01-01T09:00:00-05:00"


def test_clock_changes():
    spring = datetime(2027, 3, 13, 12, 0, tzinfo=NEW_YORK)
    assert parse_moment("tomorrow 9am", spring).isoformat() == "2027-03-14T09:00:00-04:00"
    assert parse_moment("in 24h", spring).isoformat() == "2027-03-14T13:00:00-04:00"
    assert parse_moment("02:30", spring.replace(day=14)).isoformat() == "2027-03-15T02:30:00-04:00"
    autumn = datetime(2027, 11, 7, 1, 45, tzinfo=NEW_YORK)
    assert parse_moment("01:30", autumn).isoformat() == "2027-11-07T01:30:00-05:00"
    assert parse_moment("in 30m", autumn).isoformat() == "2027-11-07T01:15:00-05:00"


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.lists(st.sampled_from([*"0129:-t +点十半z", "am", "mon", "明天", "晚上", "2027-01-", "in ", "h"]), max_size=8)
)
def test_any_text_gives_a_moment_or_a_refusal(pieces):
    try:
        assert parse_moment("".join(pieces), SATURDAY).tzinfo is NEW_YORK
    except VivaError as error:
        assert error.code == "INVALID"
