"""Workers that run the task's text as a script, and whose output is read as a real CLI's."""

from contextlib import suppress

import psutil

from agents.recorded import jsonl, recording, result, says
from support.clis import NAMES

PRICES = {"input": 1000, "output": 1000}  # a tenth of a cent a token


def hire(viva, **engines):
    """A member and an engine for each name. An engine is a CLI's name, or a dict with `reader` and further fields."""
    script = {
        "command": "/bin/sh",
        "args": ["{prompt_file}"],
        "stdin": False,
        "prompt": "text",
        "resume": ["{session}"],
    }
    entries = []
    for name, engine in engines.items():
        fields = {"reader": engine} if isinstance(engine, str) else dict(engine)
        entries.append({"id": name, "tool": f"like-{fields.pop('reader')}", "account": name, **fields})
    viva.catalog(workers=[{"name": f"like-{cli}", "reader": cli, **script} for cli in NAMES], engines=entries)
    known = {member["name"] for member in viva.call("member.list")}
    for name in engines.keys() - known:
        viva.member(name, engine=name)


def printing(data):
    return f"cat <<'END'\n{data.decode()}END\n"


def replaying(cli, name):
    return printing(recording(cli, name))


def emitting(*events):
    return printing(jsonl(*events))


def limited(resets_at=None, **fields):
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": resets_at}}
    failure = result("Limit reached", is_error=True, api_error_status=429, session_id="one", **fields)
    return emitting(limit, failure) + "exit 1\n"


def spending(input_tokens):
    return emitting(says("Working", usage={"input_tokens": input_tokens}))


FINE = emitting(says("Done."), result())
HANG = "exec sleep 600\n"
GATE = "until [ -e go ]; do sleep 0.02; done\n"


def open_gate(viva, answer):
    """Let a run past its GATE."""
    (viva.home / "scratch" / answer["task_id"] / "go").touch()


def ending(execution):
    return execution["status"], execution["failure_reason"]


def process_of(viva, answer):
    return psutil.Process(viva.call("show", id=answer["execution_id"])["pid"])


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True
