from vivactl.client import Client
from vivactl.declare import RunId
from vivactl.text import clean


def command(id: RunId) -> None:
    """Print an execution's output."""
    with Client() as client:
        offset = 0
        while (page := client.call("logs", id=id, offset=offset))["offset"] != offset:
            print(clean(page["text"]), end="")
            offset = page["offset"]
