"""Tab in real shells, from the first press after `--install-completion`."""

import os
import select
import shutil
import subprocess
import sys

import pytest

from support.harness import BIN, until
from support.machine import required

ATTACH = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"


class Terminal:
    def __init__(self, shell, env, cwd):
        self.screen, (self.master, slave) = b"", os.openpty()
        self.process = subprocess.Popen([sys.executable, "-c", ATTACH, shell, "-i"], stdin=slave, env=env, cwd=cwd)
        os.close(slave)

    def enter(self, keys, expected):
        os.write(self.master, f"{keys}\n".encode())
        try:
            until(lambda: expected.encode() in self.read(), 60)
        except AssertionError:
            pytest.fail(f"{keys!r} did not give {expected!r}:\n{self.screen.decode(errors='replace')}")

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.screen += os.read(self.master, 65536)
        return self.screen

    def close(self):
        self.process.kill()
        os.close(self.master)
        self.process.wait()


@pytest.mark.parametrize("name", ["bash", "zsh", "fish"])
def test_tab_completes_commands_members_and_ids(viva, name):
    shell = required(shutil.which(name), name)
    (viva.bin / "vivactl").symlink_to(BIN / "vivactl")
    (viva.owner_home / ".local/share/fish/generated_completions").mkdir(parents=True)  # or fish reads every man page
    odd = "小明 O'Neil $(id)"
    member, run = viva.member(odd), viva.finish("true")
    (viva.root / "jobs.jsonl").write_text('{"text": "true", "no_repo": true}\n')
    env = viva.env | {"TERM": "vt100", "SHELL": shell}
    subprocess.run([shell, "-c", "vivactl --install-completion; exit"], env=env, check=True)
    terminal = Terminal(shell, env, viva.root)
    try:
        terminal.enter("vivactl memb\tsho\t小\t --json", f'"id": "{member["id"]}"')
        terminal.enter("vivactl show x\t --js\t", f'"id": "{run["id"]}"')
        terminal.enter("vivactl task show t\t --json", f'"id": "{run["task_id"]}"')
        terminal.enter("""vivactl run "echo it's" --no-repo --to d\t --json""", '"waiting": null')
        to = "--to d" if name == "fish" else "--to=d"
        terminal.enter(f"vivactl run {to}\t --batch job\t --json", '[{"task_id"')
    finally:
        terminal.close()
