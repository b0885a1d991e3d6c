"""Seeded nonsense for the protocol and for batch files. Each gets an answer that is no bug report.

`VIVA_FUZZ_ROUNDS=20` makes it longer.
"""

import json
import os
import random
import time

import msgspec
import psutil
import zmq

from vivactl.batch import read_batch
from vivactl.client import Refusal
from vivad.protocol.address import MESSAGE_LIMIT, short_path
from vivad.protocol.table import declared_commands

ROUNDS = int(os.environ.get("VIVA_FUZZ_ROUNDS", 1))
# What stays within the daemon and its home. Others open terminals, call out, or take a path to write to.
NOUNS = """run dispatch continue stop show executions events logs wait task grant member schedule queue status
    why dismiss knowledge principle episode account project report diff"""
LEFT_ALONE = {"queue.resume", "member.export"}  # nothing that is accepted may run
UNSAID = {"seconds", "interactive", "when", "if_", "condition"}  # these would wait, or run something
TEXTS = [
    "",
    " ",
    "\0",
    "a\0b",
    "-",
    "%",
    "'",
    '"',
    "../x",
    "\x1b[2J",
    "中文",
    "😀" * 300,
    "x" * 5000,
    "\n",
    "~nobody-here",
]
TEXTS += [
    "0s",
    "1s",
    "-1h",
    "9" * 30 + "d",
    "1e999",
    "nan",
    "* * * * *",
    "0 0 30 2 *",
    "9999-12-31T23:59",
    "0001-01-01",
]
VALUES = [None, True, False, 0, 1, -1, 2**31, 2**63, -(2**70), 0.5, 1e308, [], {}, [[]], [None], {"a": {}}, *TEXTS]


def ask(viva, *frames):
    with zmq.Context.instance().socket(zmq.DEALER) as socket, short_path(str(viva.home / "vivad.sock")) as address:
        socket.setsockopt(zmq.LINGER, 0)
        socket.connect(f"ipc://{address}")
        socket.send_multipart(frames)
        assert socket.poll(30_000), f"no answer to {frames[-1][:200]}"
        return json.loads(socket.recv_multipart()[-1])


def mutated(chance, data):
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(data))
        pieces = [
            b"",
            chance.randbytes(1),
            b'"',
            b"\\ud800",
            b"\\u0000",
            b"[" * 2000,
            b"9" * 5000,
            b"\xff",
            b"\n",
            b"NaN",
        ]
        data[at : at + chance.choice([0, 1, 1, 8])] = chance.choice(pieces)
    return bytes(data)


def test_malformed_and_oversized_messages_are_refused_quickly(viva):
    chance = random.Random(1)
    good = json.dumps({"v": 1, "id": "a", "command": "executions", "args": {"limit": 5, "task": "t"}}).encode()
    for _ in range(300 * ROUNDS):
        message = mutated(chance, good)
        assert ask(viva, message).get("error", {}).get("code") != "INTERNAL", message
    assert ask(viva, b"", b"extra", b"")["error"]["code"] == "INVALID"

    daemon = psutil.Process(viva.process.pid)
    memory, began = daemon.memory_info().rss, sum(daemon.cpu_times()[:2])
    assert ask(viva, b" " * (MESSAGE_LIMIT + 1))["error"]["code"] == "TOO_LARGE"
    assert ask(viva, good.replace(b"5", b"[" * 10**6 + b"]" * 10**6))["error"]["code"] == "INVALID"
    assert viva.refused("run.batch", runs=[{}] * 10_001).code == "INVALID"
    assert sum(daemon.cpu_times()[:2]) - began < 2 and daemon.memory_info().rss - memory < 4 * MESSAGE_LIMIT


def test_no_arguments_make_a_command_fail_with_a_bug(viva):
    chance, done = random.Random(2), viva.finish("true")
    viva.call("queue.pause")
    plausible = {"id": done["task_id"], "task": done["task_id"], "to": "dev", "text": "true", "no_repo": True}
    plausible |= {
        "name": "n",
        "role": "developer",
        "engine": "shell",
        "actions": ["stop"],
        "mode": "write",
        "seconds": 0,
    }
    plausible |= {"title": "t", "body": "b", "provenance": "p", "reason": "r"}
    bugs = {}
    for name, command in sorted(declared_commands().items()):
        if name.partition(".")[0] not in NOUNS.split() or name in LEFT_ALONE:
            continue
        fields = [field.encode_name for field in msgspec.structs.fields(command.arguments)]
        base = {field: plausible[field] for field in fields if field in plausible}
        base |= {"every": "1h"} if name == "schedule.add" else {}
        base |= {"kind": "team_knowledge"} if name == "knowledge.add" else {}
        for field in [field for field in fields if field not in UNSAID] * (8 * ROUNDS):
            value = chance.choice(VALUES)
            args = base | ({"name": f"n{chance.random():.8f}".replace(".", "")} if "name" in base else {})
            args[field] = chance.choice([value, value, [value]])
            request = {"v": 1, "id": str(time.monotonic_ns()), "command": name, "args": args, "cwd": str(viva.root)}
            error = viva.client._exchange(json.dumps(request).encode(), request["id"]).get("error", {})
            if error.get("code") == "INTERNAL":
                bugs[field, error["message"][:80]] = name, repr(args[field])[:40]
    assert not bugs, "\n".join(map(str, bugs.items()))
    assert viva.restart().call("status") and viva.call("queue.list")


def test_a_batch_file_is_queued_whole_or_refused_with_its_cause(viva, tmp_path):
    chance, file = random.Random(3), tmp_path / "batch.jsonl"
    viva.call("queue.pause")
    clean = '{"text": "修复 it", "priority": 2}\n{"text": "b", "timeout": "5m", "pass_env": ["HOME"]}\n'.encode()
    file.write_bytes(clean)
    expected = list(read_batch(str(file)).values())
    for saved in (b"\xef\xbb\xbf" + clean, clean.replace(b"\n", b"\r\n\r\n"), clean.replace(b"\n", b" \r"), clean[:-1]):
        file.write_bytes(saved)
        assert list(read_batch(str(file)).values()) == expected
    queued = 0
    for _ in range(300 * ROUNDS):
        file.write_bytes(mutated(chance, clean))
        try:
            runs = list(read_batch(str(file)).values())
            queued += len(viva.call("run.batch", runs=runs, defaults={"to": "dev", "no_repo": True}))
        except Refusal as refusal:
            assert refusal.code != "INTERNAL" and refusal.hint, (file.read_bytes()[:200], refusal.message)
    assert viva.call("status")["counts"]["queued"] == queued > 0
