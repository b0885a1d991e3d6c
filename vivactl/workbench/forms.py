"""A dialog with fields. If the daemon refuses what was entered, the form comes back with all of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from textual import events
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Static

from vivactl.text import clean
from vivactl.workbench.colours import ACCENT, DIM
from vivactl.workbench.dialogs import Dialog
from vivactl.workbench.inputs import Choice, TextInput, Typed
from vivad.model.language import tr

Values = dict[str, str]
MOST_FIELDS = 7


@dataclass
class Field:
    name: str
    label: str
    value: str = ""
    hint: str = ""
    options: Mapping[str, str] = field(default_factory=dict)  # labels by value; without any, it takes text
    lines: int = 1
    required: bool = False


class Form(Dialog[Values]):
    def __init__(self) -> None:
        self._pool = [(TextInput(), Choice()) for _ in range(MOST_FIELDS)]
        self._widgets = [widget for pair in self._pool for widget in pair]
        self._intro, self._labels, self._problem = Static(id="intro"), Static(id="labels"), Static(id="problem")
        self._table = Horizontal(self._labels, Vertical(*self._widgets))
        self._fields: list[Field] = []
        self._inputs: list[TextInput | Choice] = []
        self._current = 0
        self._title = ""
        self._drafts: dict[str, str] = {}  # by title: the long text of a form that was closed unsent
        super().__init__(self._intro, self._problem, self._table)

    def begin(self, title: str, verb: str, fields: list[Field], intro: str, problem: str) -> "Form":
        hints = [("enter", verb), *([("tab", tr("next"))] if fields[1:] else [])]
        hints += [("←→", tr("change"))] if any(each.options for each in fields) else []
        hints += [("Ctrl-J", tr("new line"))] if any(each.lines > 1 for each in fields) else []
        self.frame(title, *hints)
        self._fields, self._inputs = fields, [_input(each, *self._pool[n]) for n, each in enumerate(fields)]
        for widget in self._widgets:
            widget.display = widget in self._inputs
        self._title = title
        if (draft := self._drafts.pop(title, None)) and (long := self._long()):
            long[1].begin(draft, long[0].hint, long[0].lines, selected=True)
        self._table.styles.height = sum(each.lines + 1 for each in fields)
        _tell(self._intro, intro)
        _tell(self._problem, problem)
        self._go(0)
        return self

    async def take(self, typed: Typed) -> None:
        key = typed.key if isinstance(typed, events.Key) else ""
        own = ("up", "down") if self._fields[self._current].lines == 1 else ()
        if key in (*own, "enter", "escape", "ctrl+c", "tab", "shift+tab"):
            await super().take(typed)
        else:
            await self._inputs[self._current].take(typed)

    def press(self, key: str) -> None:
        if step := {"tab": 1, "down": 1, "shift+tab": -1, "up": -1}.get(key):
            self._go((self._current + step) % len(self._fields))
        elif key == "enter":
            self._submit()
        elif key == "escape" and (long := self._long()):
            self._drafts[self._title] = long[1].value
        super().press(key)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        for index, widget in enumerate(self._inputs):
            if widget.region.contains_point(event.screen_offset):
                self._go(index)

    def _long(self) -> tuple[Field, TextInput] | None:
        return next(((each, self._pool[n][0]) for n, each in enumerate(self._fields) if each.lines > 1), None)

    def _go(self, index: int) -> None:
        self._current = index
        for widget in self._widgets:
            widget.has_focus = widget is self._inputs[index]
        styles = (f"bold {ACCENT}" if n == index else DIM for n in range(len(self._fields)))
        labels = (each.label + "\n" * (each.lines + 1) for each in self._fields)
        self._labels.update(Content.assemble(*zip(labels, styles, strict=True)), layout=False)

    def _submit(self) -> None:
        values = {each.name: widget.value for each, widget in zip(self._fields, self._inputs, strict=True)}
        if missing := next((each for each in self._fields if each.required and not values[each.name]), None):
            _tell(self._problem, tr("{label} is needed.", label=missing.label))
            self._go(self._fields.index(missing))
        else:
            self.close(values)


def translated(options: Mapping[str, str]) -> dict[str, str]:
    return {value: tr(label) for value, label in options.items()}


def _input(declared: Field, entry: TextInput, choice: Choice) -> TextInput | Choice:
    if declared.options:
        choice.begin(declared.value, declared.options)
        return choice
    entry.begin(declared.value, declared.hint, declared.lines)
    return entry


def _tell(place: Static, text: str) -> None:
    place.update(Content(clean(text)))
    place.display = bool(text)
