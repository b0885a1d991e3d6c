"""What programs speak to Viva: the socket, exit codes, batch files, MCP and variables."""

from collections.abc import Iterator
from inspect import cleandoc, getdoc

from reference.comments import described, variables
from reference.markdown import code, table
from reference.structs import field_table
from vivactl import batch
from vivactl.client import NOT_RUNNING, UNREACHED
from vivactl.commands import mcp
from vivactl.main import _EXIT_CODES
from vivactl.mcp.run import _VERSIONS
from vivactl.mcp.tools import _tool_name
from vivad.api.server import Message
from vivad.model import errors
from vivad.model.notice import NextStep
from vivad.model.options import RunArguments
from vivad.protocol.address import PROTOCOL
from vivad.protocol.table import declared_commands
from vivad.protocol.wait import Ended, Wait

_CLIENT = f"""```python
import os, uuid, zmq

socket = zmq.Context().socket(zmq.REQ)
socket.connect(f"ipc://{{os.environ['VIVA_HOME']}}/vivad.sock")
socket.send_json({{"v": {PROTOCOL}, "id": uuid.uuid4().hex, "command": "executions", "args": {{"limit": 5}}}})
print(socket.recv_json()["result"])
```"""
_BATCHES = """```json
{"text": "Fix the login redirect", "check": "npm test", "priority": 5}
{"text": "Why is the build slow?", "to": "reviewer"}
```

```markdown
- [ ] Fix the login redirect
  It loops after a password reset.
- [x] Update the changelog
```"""


def _socket() -> Iterator[str]:
    yield "## The socket"
    yield (
        "The daemon serves JSON on a ZeroMQ ROUTER socket at `$VIVA_HOME/vivad.sock`, mode 0600, and opens no network\n"
        "port. A run uses its own, `$VIVA_SOCKET`."
    )
    yield _CLIENT
    yield field_table(Message)
    yield (
        "The reply has `v`, `id`, and either `result` or `error` with `code`, `message` and `hint`. A change is\n"
        "durable before its reply. Times are ISO 8601 with an offset."
    )
    yield (
        f'`wait` answers `{{"done": false}}` after `seconds` ({Wait().seconds} by default), and `events` with `after`\n'
        "and `seconds` waits for the next event. Ask again to go on. Once the run has ended, `wait` gives:"
    )
    yield field_table(Ended, defaults=False)
    yield "A notice in `status` has an `action`, null in one from 0.1.0, and a `hint` that says the same in words."
    yield field_table(NextStep, defaults=False)


def _errors() -> Iterator[str]:
    codes = described(errors, "Code") | {
        NOT_RUNNING: "From the client alone.",
        UNREACHED: "With `--machine`: SSH failed.",
    }
    rows = sorted((_EXIT_CODES.get(name, 1), code(name), text) for name, text in codes.items())
    yield "## Errors and exit codes"
    yield (
        "`vivactl` exits with 0 when it is done, and with 1 when the work that it waited for failed. An error goes to\n"
        "stderr as `error: CODE: message` with a next step, and with `--json` to stdout as well."
    )
    yield table(["Exit code", "`code`", "Meaning"], rows)


def page() -> Iterator[str]:
    tools = sorted(_tool_name(name) for name, it in declared_commands().items() if it.tool)
    yield "# Protocol"
    yield from _socket()
    yield from _errors()
    yield from ("## Batch files", cleandoc(batch.__doc__), _BATCHES)
    yield f"A line may have {code(*sorted(RunArguments.__struct_fields__))}."
    yield from ("## MCP", f"`vivactl mcp`: {getdoc(mcp.command)}")
    yield f"A run's server speaks the versions {', '.join(_VERSIONS)}. The tools are {code(*tools)}."
    yield "## Variables"
    yield table(["Variable", "Meaning"], ((code(*names.split(", ")), text) for names, text in variables().items()))
    yield "A run also [inherits](sandbox.md#variables) some of yours."
