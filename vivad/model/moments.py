"""Durations and moments, as people type them in English or Chinese."""

import re
import unicodedata
from datetime import UTC, date, datetime, time, timedelta

from vivad.model.errors import VivaError
from vivad.model.language import english

MAX_TEXT = 100
MAX_DURATION = 3650 * 86400
FOR_EVER = "3650d"
YEARS = range(1970, 2200)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)

_UNITS = {
    name: seconds
    for seconds, names in {
        0.001: "ms",
        1: "s sec secs second seconds 秒 秒钟",
        60: "m min mins minute minutes 分 分钟",
        3600: "h hr hrs hour hours 小时 个小时 钟头 个钟头",
        86400: "d day days 天",
        604800: "w week weeks 周",
    }.items()
    for name in names.split()
}
_AMOUNT = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(sorted(_UNITS, key=len, reverse=True))}) ?")
_DURATION = re.compile(f"(?:{_AMOUNT.pattern})+")
_DAYS_AHEAD = {"today": 0, "tomorrow": 1, "今天": 0, "明天": 1, "后天": 2}
_SYNONYMS = {
    "tonight": "今天晚上",
    "今晚": "今天晚上",
    "明晚": "明天晚上",
    "明早": "明天早上",
    "礼拜": "周",
    "号": "日",
}
_NIGHT = ("晚上", "半夜", "深夜", "夜里")
_PAST_THE_HOUR = {"点半": "点30", "点一刻": "点15", "点三刻": "点45", "点钟": "点", "点整": "点"}
_MONTH = "|".join(dict.fromkeys(name[:size] for size in (9, 4, 3) for name in MONTHS))
# `jan 5`, `5th january 2027` or `1月5日`. With the month in words, nobody could read it another way.
_NAMED_DATES = [
    re.compile(rf"(?:on )?{date}(?:,? (?P<year>\d{{4}}))?(?=[, ]|(?<=日))")
    for date in (
        rf"(?P<month>{_MONTH})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th)? (?P<month>{_MONTH})",
        r"(?P<month>\d\d?)月(?P<day>\d\d?)日",
    )
]
_DIGITS = "零一二三四五六七八九"
_NUMERAL = f"[十两{_DIGITS}]+"
_DAY_AND_CLOCK = re.compile(
    r"(?:on )?(?:(?P<word>today|tomorrow|[今明后]天)|(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*)"
    r"|(?P<next_week>下)?(?:周|星期)(?P<weekday_zh>[一二三四五六日天])|(?P<date>\d{4}[-/年]\d\d?[-/月]\d\d?)日?)?"
    r"[,t]? ?(?P<clock>.*)"
)
_CLOCK = re.compile(
    r"(?P<part>凌晨|半夜|深夜|夜里|傍晚|早上|上午|中午|下午|晚上)? ?(?:at )?(?P<hour>\d\d?)"
    r"(?P<rest>:(?P<minute>\d\d)(?::(?P<second>\d\d))?|点(?:(?P<minute_zh>\d\d?)分?)?)? ?(?P<half>[ap]m)?"
)
_MOMENT_HINT = "Write a time such as 02:00, 'tomorrow 9am', 'mon 14:30', 'in 2h' or 2027-03-01T09:00."


def parse_duration(text: str) -> float:
    """The seconds in `90s`, `1h30m` or `2 days`. Zero is allowed; a number without a unit is not."""
    words = _in_figures(_tidy(text))
    # A lone capital M means months in many other tools.
    if not _DURATION.fullmatch(words) or re.fullmatch(r"[\d. ]+M", text.strip()):
        raise VivaError("INVALID", f"{text!r} is not a duration", "Write a number and a unit: 90s, 15m, 1h30m or 2d.")
    seconds = sum(float(amount) * _UNITS[unit] for amount, unit in _AMOUNT.findall(words))
    if seconds > MAX_DURATION:
        raise VivaError("INVALID", f"{text!r} is longer than ten years", "Use a shorter duration.")
    return seconds


def positive_duration(text: str) -> None:
    if parse_duration(text) <= 0:
        raise VivaError("INVALID", "the duration must be longer than zero", "Give one such as 90s or 1h30m.")


def format_duration(seconds: float) -> str:
    """`5400` as `1h30m`, which `parse_duration` reads back. From a minute up, it rounds to whole seconds."""
    if seconds < 60:
        return f"{max(0, round(seconds, 3)):g}s"
    text, left = "", round(seconds)
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        amount, left = divmod(left, size)
        text += f"{amount}{unit}" if amount else ""
    return text


def parse_moment(text: str, now: datetime) -> datetime:
    """The moment that `text` means at `now`, in the zone of `now`.

    A time of day or a weekday means its next occurrence; a date or `today` may lie in the past. Python compares two
    datetimes of one zone by their clock faces, so compare the result by `timestamp()`.
    """
    words = _tidy(text)
    span = re.sub(r"^(in |\+)|[以之]?后$| from now$", "", re.sub(r"^in an? ", "1", words))
    span = _in_figures(span)
    if words in ("now", "现在"):
        return now
    if _DURATION.fullmatch(span):
        return datetime.fromtimestamp(now.timestamp() + parse_duration(span), now.tzinfo)
    try:
        candidates = _iso(words) or _spoken(words, now)
    except ValueError as error:
        raise VivaError("INVALID", f"{text!r} is not a time: {error}", _MOMENT_HINT) from None
    if candidates[0].year not in YEARS:
        raise VivaError("INVALID", f"{text!r} is not between {YEARS[0]} and {YEARS[-1]}", "Check the year.")
    return _first_ahead(candidates, now)


def parse_clock(text: str) -> time:
    """A time of day: `14:30`, `9am`, `noon` or `下午三点半`. Raises ValueError with the cause."""
    text = unicodedata.normalize("NFKC", text)
    words = re.sub(r"(?<=\d)\.(?=\d\d ?[ap]m)", ":", re.sub(r"([ap])\.m\.?", r"\1m", text))  # 9.30 a.m.
    words = words.replace("noon", "12pm").replace("midnight", "12am")
    words = re.sub("|".join(_PAST_THE_HOUR), lambda part: _PAST_THE_HOUR[part[0]], words)
    found = _CLOCK.fullmatch(re.sub(_NUMERAL, _arabic, words))
    if not found:
        raise ValueError(english("it has no time of day that Viva can read"))
    if not (found["rest"] or found["half"] or found["part"]):
        raise ValueError(english("a bare hour could be morning or evening"))
    hour = _hour_of_day(int(found["hour"]), found["half"], found["part"])
    return time(hour, int(found["minute"] or found["minute_zh"] or 0), int(found["second"] or 0))


def parse_weekday(name: str) -> int:
    """`mon`, `tues` or `Monday`, with Monday as 0. Raises ValueError."""
    for number, weekday in enumerate(WEEKDAYS):
        if len(name) >= 3 and weekday.startswith(name.lower()):
            return number
    raise ValueError(english(f"{name!r} is not a weekday"))


def with_english_weekdays(text: str) -> str:
    """`周一到周五` as `mon-fri`, and `周六、周日` as `sat,sun`."""
    text = re.sub("(?<=[一二三四五六日天])[到至]", "-", text.replace("、", ","))
    text = text.replace("工作日", "mon-fri").replace("周末", "sat-sun")
    day = r"(?:每?(?:周|週|星期|礼拜)|(?<=[一二三四五六日天]-))([一二三四五六日天])(?![十点])"
    return re.sub(day, lambda found: WEEKDAYS[min("一二三四五六日天".index(found[1]), 6)][:3], text)


def _tidy(text: str) -> str:
    if len(text) > MAX_TEXT:
        raise VivaError("INVALID", f"a time or duration has at most {MAX_TEXT} characters", _MOMENT_HINT)
    # NFKC turns the full-width digits and colon of a Chinese keyboard into ASCII.
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def _in_figures(duration: str) -> str:
    """`两个半小时` as `2.5小时`."""
    words = re.sub(r"(?<=\d)个半(?=小时|钟头)", ".5", re.sub(_NUMERAL, _arabic, duration))
    return re.sub("^半个?(?=小时|钟头|天|分钟)", "0.5", words)


def _arabic(numeral: re.Match[str]) -> str:
    tens, ten, ones = numeral[0].replace("两", "二").rpartition("十")
    digits = (tens or "一") + (ones or "零") if ten else ones
    return digits.translate(str.maketrans(_DIGITS, "0123456789"))


def _hour_of_day(hour: int, half: str | None, part: str | None) -> int:
    if half:
        if not 1 <= hour <= 12:
            raise ValueError(english(f"{hour}{half} is not on a 12-hour clock"))
        return hour % 12 + (12 if half == "pm" else 0)
    if part in ("凌晨", *_NIGHT) and hour == 12:
        return 0
    afternoon = {"中午": range(1, 3), "下午": range(1, 12), "傍晚": range(1, 12)}
    afternoon |= dict.fromkeys(_NIGHT, range(7, 12)) | {"晚上": range(5, 12)}
    return hour + 12 if hour in afternoon.get(part or "", ()) else hour


def _iso(words: str) -> list[datetime]:
    if not re.match(r"\d{4}-\d\d-\d\d($|[t ]\d\d:)|\d{8}t", words):
        return []
    try:
        return [datetime.fromisoformat(words.upper())]
    except ValueError:
        return []


def _spoken(words: str, now: datetime) -> list[datetime]:
    """The clock faces that `words` may mean, in order."""
    for short, long in _SYNONYMS.items():
        words = words.replace(short, long)
    # Both `9am tomorrow` and `tomorrow 9am` are usual.
    words = re.sub(r"^(?:at )?([\d:]+ ?(?:[ap]m)?|noon) ((?:on )?[a-z]{3,}|今天晚上)$", r"\2 \1", words)
    if re.match(r"(next|this) ", words):
        raise ValueError(english("people disagree on which week 'next' and 'this' mean"))
    words = _with_iso_date(words, now.date())
    found = _DAY_AND_CLOCK.fullmatch(words)
    assert found
    clock = parse_clock(found["clock"])
    days = _days(found, now.date())
    if clock.hour < 6 and re.search("|".join([*_NIGHT, "midnight"]), words) and words != found["clock"]:
        if _DAYS_AHEAD.get(found["word"]) != 0:
            raise ValueError(english("that night spans two dates"))
        days.append(days[0] + timedelta(days=1))
    return [datetime.combine(day, clock) for day in days]


def _with_iso_date(words: str, today: date) -> str:
    """A date without a year is the next one, today included."""
    found = next(filter(None, (pattern.match(words) for pattern in _NAMED_DATES)), None)
    if not found:
        return words
    name, day = found["month"], int(found["day"])
    month = int(name) if name.isdigit() else [each[:3] for each in MONTHS].index(name[:3]) + 1
    year = found["year"] or today.year + ((month, day) < (today.month, today.day))
    return f"{year}-{month}-{day} {words[found.end() :].lstrip(', ')}"


def _days(found: re.Match[str], today: date) -> list[date]:
    if found["date"]:
        return [date(*map(int, re.findall(r"\d+", found["date"])))]
    if found["word"]:
        ahead = [_DAYS_AHEAD[found["word"]]]
    elif name := found["weekday"] or found["weekday_zh"]:
        weekday = parse_weekday(name) if found["weekday"] else min("一二三四五六日天".index(name), 6)
        gap = weekday - today.weekday()
        ahead = [gap + 7] if found["next_week"] else [gap % 7, gap % 7 + 7]
    else:
        ahead = [0, 1]
    return [today + timedelta(days=days) for days in ahead]


def _first_ahead(candidates: list[datetime], now: datetime) -> datetime:
    """The first candidate after `now`, or else the last; refused if a clock change skips or repeats it."""
    if candidates[0].tzinfo:
        return candidates[0].astimezone(now.tzinfo)
    for face in candidates:
        first, second = (face.replace(tzinfo=now.tzinfo, fold=fold) for fold in (0, 1))
        if min(first.timestamp(), second.timestamp()) > now.timestamp():
            break
        if len(candidates) > 1 and second.timestamp() > now.timestamp():
            return second  # the clocks go back, and the first reading has passed
    if first.timestamp() > second.timestamp():
        later = first.astimezone(UTC).astimezone(now.tzinfo)
        cause = f"{face:%Y-%m-%d %H:%M} does not exist in {now.tzinfo}: the clocks go forward"
        raise VivaError("INVALID", cause, f"Choose another time, such as {later.isoformat()}.")
    if first.timestamp() < second.timestamp():
        cause = f"{face:%Y-%m-%d %H:%M} happens twice in {now.tzinfo}: the clocks go back"
        raise VivaError("INVALID", cause, f"Write {first.isoformat()} or {second.isoformat()}.")
    return first
