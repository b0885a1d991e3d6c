"""A dialog with fields. If the daemon refuses what was entered, the form comes back with all of it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from textual import events
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static, TextArea

from vivactl.client import Refusal
from vivactl.text import cell, clean
from vivactl.workbench.colours import ACCENT, DIM
from vivactl.workbench.dialogs import Dialog

if TYPE_CHECKING:
    from vivactl.workbench.bench import Bench

Values = dict[str, str]


@dataclass
class Field:
    name: str
    label: str
    value: str = ""
    hint: str = ""
    options: Mapping[str, str] = field(default_factory=dict)  # labels by value; without any, it takes text
    lines: int = 1
    required: bool = False


class Entry(TextArea):
    """A paste keeps its line breaks. Enter is left to the form."""

    def __init__(self, declared: Field) -> None:
        super().__init__(declared.value, placeholder=declared.hint, compact=True, highlight_cursor_line=False)
        self.cursor_blink = False
        self.styles.height = declared.lines
        self.move_cursor(self.document.end)

    @property
    def value(self) -> str:
        return self.text.strip()

    def on_key(self, event: events.Key) -> None:
        if event.key in ("ctrl+j", "shift+enter"):
            self.insert("\n")
        elif event.key == "enter":
            event.prevent_default()


class Choice(Widget, can_focus=True):
    def __init__(self, declared: Field) -> None:
        super().__init__()
        self._options = declared.options
        self.value = declared.value if declared.value in declared.options else next(iter(declared.options))

    def render(self) -> Content:
        count = f"  {list(self._options).index(self.value) + 1}/{len(self._options)}"
        return Content.assemble(("‹ ", ACCENT), cell(self._options[self.value]), (" ›", ACCENT), (count, DIM))

    def on_key(self, event: events.Key) -> None:
        if step := {"left": -1, "right": 1, "space": 1}.get(event.key):
            self._turn(step)

    def on_click(self, click: events.Click) -> None:
        self._turn(-1 if click.x < 2 else 1)

    def _turn(self, step: int) -> None:
        values = list(self._options)
        self.value = values[(values.index(self.value) + step) % len(values)]
        self.refresh()


class Form(Dialog[Values]):
    # With priority, the text typed right after a Tab cannot overtake it.
    BINDINGS = [Binding("tab", "move(1)", priority=True), Binding("shift+tab", "move(-1)", priority=True)]

    def __init__(self, title: str, verb: str, fields: list[Field], intro: str, problem: str) -> None:
        hints = [("enter", verb), *([("tab", "next")] if fields[1:] else [])]
        hints += [("←→", "change")] if any(each.options for each in fields) else []
        hints += [("Ctrl-J", "new line")] if any(each.lines > 1 for each in fields) else []
        super().__init__(title, *hints)
        self._fields, self._intro = fields, intro
        self._problem = Static(Content(clean(problem)), classes="problem")
        self._problem.display = bool(problem)
        self._inputs: dict[str, Choice | Entry] = {}

    def parts(self) -> list[Widget]:
        self._inputs = {each.name: Choice(each) if each.options else Entry(each) for each in self._fields}
        rows = [Horizontal(Static(each.label, classes="label"), self._inputs[each.name]) for each in self._fields]
        intro = [Static(Content(clean(self._intro)), classes="intro")] if self._intro else []
        return [*intro, *rows, self._problem]

    def action_move(self, step: int) -> None:
        (self.focus_next if step > 0 else self.focus_previous)()

    def press(self, key: str) -> None:
        if key == "enter":
            # Once every field has taken in its keys. Those that edit act only when they have bubbled up to the app.
            self.app.call_later(self.call_after_refresh, self._submit)
        else:
            super().press(key)

    def _submit(self) -> None:
        values = {name: widget.value for name, widget in self._inputs.items()}
        if missing := next((each for each in self._fields if each.required and not values[each.name]), None):
            self._problem.update(f"{missing.label} is needed.")
            self._problem.display = True
            self.post_message(self.Stays())
        else:
            self.close(values)


async def fill(
    bench: "Bench",
    title: str,
    verb: str,
    fields: list[Field],
    send: Callable[[Values], Awaitable[Any]],
    intro: str = "",
) -> Any:
    """What `send` gives, or None if the owner closed the form."""
    problem = ""
    while (values := await bench.dialog(Form(title, verb, fields, intro, problem))) is not None:
        try:
            return await send(values)
        except Refusal as refusal:
            problem = f"{refusal.message}\n{refusal.hint}"
        for each in fields:
            each.value = values[each.name]
    return None
