"""Another machine's web view, reached through a forward of its port."""

import json
import os
import re
from contextlib import suppress

from vivactl.client import Record, Refusal
from vivactl.machines.link import Link
from vivactl.machines.remote import Remote
from vivactl.text import aside
from vivad.protocol.loopback import free_port


def through_forward(remote: Remote, reply: Record) -> Record:
    """The reply, with a link that works on this machine."""
    link, record = Link(remote.machine), os.path.join(remote.folder, "web-ports.json")
    if "url" not in reply:
        link.close_port()
        return reply
    if not (found := re.fullmatch(r"http://127\.0\.0\.1:(\d{1,5})(/[\w?=&/-]*)", str(reply["url"]))):
        raise Refusal("INTERNAL", f"{remote.machine.name} gave a link that is not its own", "Check that machine.")
    there, last_there, here = int(found[1]), 0, int(found[1])
    with suppress(FileNotFoundError, ValueError), open(record) as file:
        last_there, here = json.load(file)
    if last_there != there or not link.forwards_port():
        link.close_port()
        link.forward_port(here := free_port(here), there)
        with open(record, "w") as file:
            json.dump([there, here], file)
    aside("The link goes through SSH. If this machine sleeps, run `web start` again to reconnect it.")
    aside(f"Landing finishes on this machine, and not on the page: vivactl --machine {remote.machine.name} land")
    return reply | {"url": f"http://127.0.0.1:{here}{found[2]}", "port": here}
