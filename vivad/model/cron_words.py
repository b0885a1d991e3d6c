"""cronsim's sentence about a rule, in another language: from the month down to the minute.

`tr` is that of vivad.model.language, which imports this module.
"""

import re
from collections.abc import Callable

_MONTHS = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
]
_WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth"]
_NUMBERED = {word: str(n) for words in (_MONTHS, _ORDINALS) for n, word in enumerate(words, 1)}
_NUMBERED |= {word: f"w{n}" for n, word in enumerate(_WEEKDAYS)}
_RULE = re.compile(
    r"(?:at )?(?P<minutes>.+?)(?: past (?P<hours>.+?)|(?P<hourly> of every hour))?(?: every day)?"
    r"(?: on (?P<days>(?:the (?!\w+ w\d)|every (?:\d+ )?day of month).*?))?"
    r"(?:(?: (?P<joint>and|if it's))? on (?P<weekdays>.+?))?(?: in (?P<months>.+))?"
)
_TERM = re.compile(
    r"(?:every (?:(?P<step>\d+) )?(?:minute|hour|day of month|day of week|month)(?: from )?|minutes? |hours? |the )?"
    r"(?P<nth>(?:last|\d) (?=w))?(?P<start>[\d:]+|w\d|last(?: weekday)?)?(?: through (?P<end>\S+))?"
    r"(?: day)?(?: of (?:the )?month)?"
)


def retold_rule(sentence: str, tr: Callable[..., str], comma: str) -> str | None:
    """None if it is no such sentence."""
    if not sentence.startswith(("At ", "Every ")) or not (rule := _RULE.fullmatch(_plain(sentence))):
        return None
    try:
        return _Words(tr, comma).rule(rule)
    except ValueError:
        return None


def _plain(sentence: str) -> str:
    """With numbers for ordinals and months, w0 to w6 for weekdays, and cronsim's short cuts undone."""
    text = re.sub(rf" on ({'|'.join(_MONTHS)}) (\d+)$", r" on the \2 day in \1", sentence[0].lower() + sentence[1:])
    text = re.sub(r"(on the \w+ \w*day) of (?!month|the month)", r"\1 in ", text).removesuffix(" in every month")
    text = re.sub(r"\w+", lambda word: _NUMBERED.get(word[0], word[0]), re.sub(r"(?<=\d)th\b", "", text))
    return text.replace("the start of", "minute 0 of")


def _is_step(field: str) -> bool:
    return bool(re.fullmatch(r"every (\d+ )?\w+", field))


class _Words:
    def __init__(self, tr: Callable[..., str], comma: str) -> None:
        self._tr, self._comma = tr, comma
        # For each field: one value, and a step.
        self._units: dict[str, tuple[Callable[[str], str], Callable[[str], str]]] = {
            "minutes": (lambda n: tr("minute {n}", n=n), lambda n: tr("every {n} minutes", n=n)),
            "hours": (lambda n: tr("hour {n}", n=n), lambda n: tr("every {n} hours", n=n)),
            "days": (lambda n: tr("day {n}", n=n), lambda n: tr("every {n} days", n=n)),
            "months": (lambda n: tr("month {n}", n=n), lambda n: tr("every {n} months", n=n)),
            "weekdays": (str, lambda n: tr("every {n} days of the week", n=n)),
        }

    def rule(self, rule: re.Match[str]) -> str:
        tr, time, date = self._tr, self._field(rule, "minutes"), self._date(rule)
        if rule["minutes"] == "minute 0":
            time = tr("{hours}, on the hour", hours=self._field(rule, "hours") or tr("every hour"))
        elif rule["hours"]:
            time = tr("{minutes} past {hours}", minutes=time, hours=self._field(rule, "hours"))
        elif rule["hourly"] and not _is_step(rule["minutes"]):
            time = tr("{minutes} of every hour", minutes=time)
        if not date and (":" in time or (rule["hours"] and not _is_step(rule["hours"]))):
            date = tr("every day")
        return f"{date} {time}".lstrip()

    def _date(self, rule: re.Match[str]) -> str:
        tr, (days, weekdays, months) = self._tr, (self._field(rule, unit) for unit in ("days", "weekdays", "months"))
        if rule["joint"] == "and":
            days = tr("{days} and {weekdays}", days=days, weekdays=weekdays)
        elif rule["joint"]:
            days = tr("{days} if it is {weekdays}", days=days, weekdays=weekdays)
        if months:
            months = months if _is_step(rule["months"]) else tr("{months} of every year", months=months)
            return tr("{date} in {months}", date=days or weekdays or tr("every day"), months=months)
        if days or "the" in (rule["weekdays"] or ""):
            return tr("{date} of every month", date=days or weekdays)
        return weekdays

    def _field(self, rule: re.Match[str], unit: str) -> str:
        terms = re.split(", and |, | and ", rule[unit]) if rule[unit] else []
        weekly = unit == "weekdays" and rule["joint"] != "if it's"
        return self._comma.join(self._term(unit, it, weekly and it.startswith("w")) for it in terms)

    def _term(self, unit: str, text: str, weekly: bool) -> str:
        tr, term = self._tr, _TERM.fullmatch(text)
        if not term or not (term["start"] or text.startswith("every")):
            raise ValueError(text)
        start, end = (term[part] and self._value(unit, term[part]) for part in ("start", "end"))
        step = self._units[unit][1](term["step"]) if term["step"] else tr("every minute")
        start = tr("each {weekday}", weekday=start) if weekly else start
        if term["nth"] == "last ":
            return tr("the last {weekday}", weekday=start)
        if term["nth"]:
            return tr("{weekday} number {n}", weekday=start, n=term["nth"].strip())
        if not end:
            return start or step
        span = tr("{start} through {end}", start=start, end=end)
        return tr("{step} from {span}", step=step, span=span) if term["step"] or unit == "minutes" else span

    def _value(self, unit: str, text: str) -> str:
        tr = self._tr
        if text.startswith("w"):
            return tr("Mon Tue Wed Thu Fri Sat Sun").split()[int(text[1])]
        if text.startswith("last"):
            return tr("the last day") if text == "last" else tr("the last weekday")
        return text if ":" in text else self._units[unit][0](text)
