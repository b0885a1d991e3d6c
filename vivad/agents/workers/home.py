"""The folders that a CLI takes for its own during one run.

They are made afresh for every run, so nothing that a run leaves in them is loaded by a later one. What must last, or
comes from the owner, is a symlink to a path that a rule opens.
"""

from contextlib import suppress
from pathlib import Path

import msgspec

from viva_supervisor.rules import Rule
from vivad.agents.catalog.cli_setup import Folder, Login, SettingsFile, Switch
from vivad.agents.workers import logins, settings
from vivad.agents.workers.aws import chosen_profile
from vivad.agents.workers.keychain import Item, owners_item
from vivad.agents.workers.keys import secrets_in
from vivad.agents.workers.named import imports, named_in
from vivad.agents.workers.order import Order
from vivad.agents.workers.owner import owner_environ, owner_folder, settings_sources
from vivad.model.errors import VivaError
from vivad.system.untrusted import read_regular

_USES = "logins.json"


class CliHome:
    """Building it yields the variables and rules that go with it."""

    def __init__(self, order: Order, switches: list[Switch]) -> None:
        self._order, self._switches = order, switches
        self._environ = owner_environ(order.engine, order.environ)
        self.env: dict[str, str] = {}
        self.rules: list[Rule] = []
        self._uses: list[logins.Use] = []
        self.secrets: list[str] = []
        self._settings_env: dict[str, str] = {}
        for folder in order.worker.folders:
            self._build(folder)
        if order.sandboxed:
            self._give_aws_profile()
        if self._uses:
            _write(order.home / _USES, msgspec.json.encode(self._uses))

    def _build(self, folder: Folder) -> None:
        order, owners = self._order, owner_folder(folder, self._environ)
        root = order.home / folder.variable
        own = root / (folder.name or "")
        order.home.mkdir(0o700, parents=True, exist_ok=True)
        own.mkdir(parents=True)
        self.env[folder.variable] = str(root)
        self.rules += [Rule(root, "write"), *([] if folder.writable else [Rule(own, "read")])]
        named: list[Path] = []
        for file in folder.settings:
            values = self._inherited(folder, file)
            if isinstance(env := values.get("env"), dict):
                self._settings_env |= {name: str(value) for name, value in env.items()}
            named += named_in(values, owners, self._environ)
            _write(own / file.name, settings.encode(file.name, self._amended(file, values)))
        for name, text in folder.texts.items():
            _write(own / name, text.encode())
        for name in folder.lasting:
            self._link_lasting(own / name, order.state / name)
        for name in folder.lasting_files:  # in a folder, since SQLite puts its journal beside the real file
            self._link_lasting(own / ".lasting", order.state / "files")
            _link(own / name, order.state / "files" / name)
        if folder.login:
            self._link_login(folder, folder.login, own, owners)
        if folder.skills:
            for skill in order.skills:
                _link(own / folder.skills / skill.name, skill)
        patterns = folder.keep + (
            folder.personal if order.engine.personal else folder.interactive if order.interactive else []
        )
        self._keep(
            own, owners, [path for pattern in patterns for path in owners.glob(pattern) if path.exists()] + named
        )
        if folder.neighbours:  # the variable also steers the programs that the agent runs
            for neighbour in owners.parent.glob("*"):
                _link(root / neighbour.name, neighbour)

    def _give_aws_profile(self) -> None:
        order = self._order
        if "AWS_BEARER_TOKEN_BEDROCK" in order.engine.secrets:  # it has a key of its own
            return
        if profile := chosen_profile(self._settings_env | order.engine.env, order.environ):
            order.home.mkdir(0o700, parents=True, exist_ok=True)
            for variable, text in profile.texts.items():
                _write(order.home / variable, text.encode())
                self.env[variable] = str(order.home / variable)
            self.rules += [Rule(token, "read") for token in profile.sso_tokens]
            self.secrets += profile.secrets

    def _inherited(self, folder: Folder, file: SettingsFile) -> settings.Values:
        engine = self._order.engine
        values = settings.inherit(file, settings_sources(folder, file, self._environ), engine.personal)
        for name in (*engine.env, *engine.secrets, *self._order.worker.env):  # or the file's value would win
            settings.remove(values, f"env.{name}")
        return values

    def _amended(self, file: SettingsFile, values: settings.Values) -> settings.Values:
        for layer in (file.values, *(switch.settings.get(file.name, {}) for switch in self._switches)):
            values = settings.merge(values, self._order.fill(layer))
        return values

    def _link_lasting(self, link: Path, lasting: Path) -> None:
        if lasting.is_symlink():
            lasting.unlink()
        lasting.mkdir(0o700, parents=True, exist_ok=True)
        _link(link, lasting)
        self.rules.append(Rule(lasting, "write"))

    def _keep(self, own: Path, owners: Path, kept: list[Path]) -> None:
        texts = [path for path in kept if path.suffix == ".md" and path.is_file()]
        imported = imports(texts, owners, self._environ)
        for path in kept:
            if path not in texts or path.is_symlink():  # what a linked text imports may lie beside its target
                _link(own / path.relative_to(owners), path.resolve())
        for path in (*texts, *imported):  # copies, since Gemini CLI imports nothing through a symlink
            if not (copy := own / path.relative_to(owners)).exists():
                _write(copy, path.read_bytes())
        # A dotfile manager links a folder's files one by one. Deeper down, a plugin's author made the links.
        linked = [path for folder in kept if folder.is_dir() for path in folder.glob("*.md") if path.is_symlink()]
        self.rules += [Rule(path, "read") for path in (*kept, *imported, *linked)]

    def _link_login(self, folder: Folder, login: Login, own: Path, owners: Path) -> None:
        order = self._order
        sharing = order.sandboxed
        item = owners_item(order.platform, folder, self._environ) if sharing else None
        item = item if item and item.exists() else None
        keychains = f"{self._environ.get('HOME')}/Library/Keychains" if item else None
        location = str(owners) if self._environ.get(folder.variable) else ""
        for path in (owners / name for name in login.files if item or (owners / name).is_file()):
            self.rules += [] if item else [Rule(path, "read" if login.oauth_only else "write")]
            target = self._share(path, login, item) if sharing else path
            if sharing:
                location = str(target.parent)
                self.rules.append(Rule(target.parent, "write"))
            for name in (path.name, *login.locks):
                _link(own / name, target.parent / name)
            self._uses.append(logins.Use(str(own / path.name), str(path), str(target) if sharing else None, keychains))
        if not sharing:
            self.rules += [Rule(owners / name, "write") for name in login.locks]
        if login.variable:
            self.env[login.variable] = location

    def _share(self, path: Path, login: Login, item: Item | None) -> Path:
        try:
            shared = logins.share(self._order.logins, path, login, item)
        except OSError as error:
            if not item:
                raise
            hint = "Unlock it: `security unlock-keychain`. Then run `vivactl doctor --self-test`."
            raise VivaError("UNAVAILABLE", f"the login in the Keychain cannot be used: {error}", hint) from None
        self.secrets += _secrets(shared) if item else []
        return shared


def login_uses(home: Path) -> list[logins.Use]:
    """Of the run whose CLI folders are in `home`."""
    try:
        return msgspec.json.decode((home / _USES).read_bytes(), type=list[logins.Use])
    except (FileNotFoundError, msgspec.DecodeError):  # a power cut can leave it empty
        return []


def keychain_secrets(home: Path) -> list[str]:
    """Of the logins that the run has from the Keychain, as they are now. The owner has no file that holds them."""
    return [each for use in login_uses(home) if use.keychains and use.shared for each in _secrets(Path(use.shared))]


def _secrets(shared: Path) -> list[str]:
    with suppress(ValueError, RecursionError):  # a run can put anything there
        return list(secrets_in([msgspec.json.decode(read_regular(shared, logins.MAX_BYTES) or b"")]))
    return []


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _link(link: Path, target: Path) -> None:
    """The first to claim a name keeps it."""
    with suppress(FileExistsError):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)
