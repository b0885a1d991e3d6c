"""The recorded streams, and logs made up on the spot."""

import json
from pathlib import Path

from vivad.agents.transcript import page

STREAMS = Path(__file__).parent / "streams"
RUNS = {
    (index.parent.name, name): run
    for index in sorted(STREAMS.glob("*/runs.json"))
    for name, run in json.loads(index.read_text()).items()
}


def recording(cli, name):
    return (STREAMS / cli / f"{name}.txt").read_bytes()


def jsonl(*events):
    return "".join(json.dumps(event) + "\n" for event in events).encode()


def says(text, **message):
    return {"type": "assistant", "message": {"content": [{"type": "text", "text": text}], **message}}


def result(text="Done.", **fields):
    return {"type": "result", "subtype": "success", "is_error": False, "result": text, **fields}


def pages(reader, path, raw=False, secrets=(), final=True, offset=0):
    while True:
        text, following = page(reader, path, offset, raw, secrets, final)
        if following == offset:
            assert text == ""
            return
        offset = following
        yield text
