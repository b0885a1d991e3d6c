"""Somebody who follows the guides: a home, a small project on a stub of GitHub, and a scripted agent."""

import json
import os
import random
import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from github.conftest import TOKEN, Hub, handler_for
from manual import transcript
from support.clis import write_files
from support.harness import BIN, Viva, git, until
from support.tls import impersonate

REFRESH = "VIVA_REFRESH_GUIDES"
_PROJECT = {
    ".gitignore": "node_modules\n.env\n",
    "package.json": {"scripts": {"test": "node --test"}},
    "package-lock.json": {},
    "src/login.js": 'export const next = () => "/";\n',
    "test/cart.test.js": 'test("a full basket", () => {});\n',
    "test/login.test.js": 'test("login goes home", () => {});\n',
}
_NPM = """case $1 in
ci) mkdir -p node_modules ;;
test) if grep -rq BROKEN src; then echo "not ok 1 - login goes home"; exit 1; fi ;;
*) exit 1 ;;
esac"""


class Reader:
    def __init__(self, root):
        self.viva = viva = Viva(root, root / "owner/.viva")
        self.shop, self.hub = viva.owner_home / "shop", Hub()
        self.hub.origin = root / "origin.git"
        self.hub.logs[0] = "1.09"
        write_files(self.shop, _PROJECT)
        remote = "git@github.com:acme/shop.git"
        for step in (
            ("init", "-qb", "main"),
            ("add", "."),
            ("commit", "-qm", "Open the shop"),
            ("clone", "-q", "--bare", ".", self.hub.origin),
            ("remote", "add", "origin", remote),
            ("config", f"url.{self.hub.origin}.insteadOf", remote),
            ("fetch", "-q", "origin"),
        ):
            git(self.shop, *step)
        logins = {".config/gh/hosts.yml": f"github.com:\n  user: ada\n  oauth_token: {TOKEN}\n"}
        write_files(
            viva.owner_home, logins | {".claude/.credentials.json": {"claudeAiOauth": {"accessToken": "dummy"}}}
        )
        viva.program("claude", Path(__file__).with_name("agent.sh").read_text())
        viva.program("npm", _NPM)
        viva.program("systemctl", "exit 1")
        (viva.bin / "gh").symlink_to(shutil.which("gh"))
        (viva.bin / "vivactl").symlink_to(BIN / "vivactl")
        viva.env |= {"TZ": "Europe/London", "COLUMNS": "500"}
        self._since, self._seed, self._known = 0, "", []

    def begin(self, seed):
        """The ids from here on are shown under names that depend only on `seed` and their order."""
        self._since, self._seed = len(self._ids()), seed

    def _ids(self):
        if self.viva.answers():  # a guide may have stopped it
            self._known = re.findall(r'id": "([a-z][a-z0-9]{6})"', json.dumps(self.viva.call("events", limit=10_000)))
        return list(dict.fromkeys(self._known))

    def names(self):
        names, drawn = {}, {}
        for id in self._ids()[self._since :]:
            dice = drawn.setdefault(id[0], random.Random(self._seed + id[0]))
            names[id] = id[0] + "".join(dice.choice(some) for some in ("23456789", "ghkmnpqrvw", "ghkmnpqrvw") * 2)
        return names | {str(self.viva.owner_home): "/home/ada"}

    def settle(self):
        """The night passes."""
        until(lambda: self.viva.call("wait", all=True, seconds=5)["done"])

    def type(self, command):
        for real, shown in self.names().items():
            command = command.replace(shown, real)
        how = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(command, shell=True, cwd=self.shop, env=self.viva.env, **how)
        printed = done.stdout
        for real, shown in self.names().items():
            printed = printed.replace(real, shown)
        return done.returncode, [line.rstrip() for line in printed.splitlines()]

    def follow(self, page):
        """Run its examples, and let the work end after each block."""
        text = page.read_text()
        assert transcript.commands(text), page
        if (renewed := transcript.BLOCK.sub(self._block, text)) != text:
            page.write_text(renewed)

    def _block(self, block):
        done = []
        for command, shown in transcript.examples(*block.groups()):
            code, printed = self.type(command)
            told = "\n".join([f"$ {command}", *printed, f"Exit code {code}. To show this output: {REFRESH}=1 pytest"])
            if shown is not None and not transcript.agrees(shown, printed):
                assert os.environ.get(REFRESH), told
                shown = transcript.renewed(shown, printed)
            assert code == 0 or (shown and shown[0] != "..."), told
            done.append(transcript.Example(command, shown))
        self.settle()
        return block[0] if block[1] == "sh" else transcript.written(done)


@contextmanager
def reader_in(root):
    """Every request that leaves loopback goes to a proxy that forwards nothing."""
    reader = Reader(root)
    with impersonate(handler_for(reader.hub), ["api.github.com", "rates.example.com"], root) as proxy:
        reader.viva.env |= proxy
        try:
            reader.viva.start()
            yield reader
            assert not reader.viva.errors()
        finally:
            reader.viva.close()
