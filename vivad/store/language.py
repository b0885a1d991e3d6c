"""Which language the owner reads."""

from contextlib import suppress

from vivad.model.home import Home
from vivad.model.language import Language, language_of, locale_of
from vivad.model.settings import LANGUAGE
from vivad.store.store import Store
from vivad.system.component import component


@component
class OwnersLanguage:
    """A service manager may give the daemon no locale. Then that of the owner's last terminal stands in."""

    store: Store
    home: Home
    environ: dict[str, str]

    def __post_init__(self) -> None:
        self._own = language_of(locale_of(self.environ))
        self._seen: Language | None = None
        with suppress(OSError, ValueError):
            self._seen = language_of(self.home.locale.read_text("ascii").strip())

    @property
    def current(self) -> Language:
        """For notifications, briefs and channels."""
        return self.store.settings[LANGUAGE] or self._own or self._seen or "en"

    def at_terminal(self, locale: str) -> Language:
        named = language_of(locale)
        if named and not self._own and named != (self._seen or "en"):
            self._seen = named
            with suppress(OSError):
                self.home.locale.write_text(named)
        return self.store.settings[LANGUAGE] or named or "en"
