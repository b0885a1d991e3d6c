"""The fields of a dialog. Each is handed its keys one by one: Textual's own way lets a letter overtake a Backspace."""

from collections.abc import Mapping

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget
from textual.widgets import TextArea

from vivactl.text import cell
from vivactl.workbench.colours import ACCENT, DIM

Typed = events.Key | events.Paste
_EDITS = {binding.key: binding.action for binding in Binding.make_bindings(TextArea.BINDINGS)}


class TextInput(TextArea, can_focus=False):
    def __init__(self) -> None:
        super().__init__(compact=True, highlight_cursor_line=False)
        self.cursor_blink = False

    def begin(self, text: str, hint: str, lines: int = 1, selected: bool = False) -> None:
        self.placeholder, self.styles.height = hint, lines
        if text or self.text:
            self.load_text(text)
            self.move_cursor(self.document.end)
        if selected:
            self.select_all()
        self.history.clear()

    @property
    def value(self) -> str:
        return self.text.strip()

    async def take(self, typed: Typed) -> None:
        if isinstance(typed, events.Paste):
            self._put(typed.text.replace("\r\n", "\n").replace("\r", "\n"))
        elif typed.key in ("ctrl+j", "shift+enter"):
            self._put("\n")
        elif typed.is_printable and typed.character:
            self._put(typed.character)
        elif action := _EDITS.get(typed.key):
            await self.run_action(action)

    def on_show(self) -> None:
        self.call_after_refresh(self._find_cursor)  # hidden, it had no width to wrap its text at

    def _find_cursor(self) -> None:
        self.scroll_cursor_visible()
        if self.has_focus:  # an input method opens its candidates at the terminal's cursor
            self.app.cursor_position = self.cursor_screen_offset
            self.refresh()

    def _put(self, text: str) -> None:
        self.replace(text, *self.selection, maintain_selection_offset=False)


class Choice(Widget):
    def __init__(self) -> None:
        super().__init__()
        self._options: Mapping[str, str] = {"": ""}
        self.value = ""

    def begin(self, value: str, options: Mapping[str, str]) -> None:
        self._options, self.value = options, value if value in options else next(iter(options))
        self.refresh()

    def render(self) -> Content:
        count = f"  {list(self._options).index(self.value) + 1}/{len(self._options)}"
        return Content.assemble(("‹ ", ACCENT), cell(self._options[self.value]), (" ›", ACCENT), (count, DIM))

    async def take(self, typed: Typed) -> None:
        if isinstance(typed, events.Key) and (step := {"left": -1, "right": 1, "space": 1}.get(typed.key)):
            self._turn(step)

    def on_click(self, click: events.Click) -> None:
        self._turn(-1 if click.x < 2 else 1)

    def _turn(self, step: int) -> None:
        values = list(self._options)
        self.value = values[(values.index(self.value) + step) % len(values)]
        self.refresh()
