import asyncio
import logging
from pathlib import Path

from vivactl.channel import Ready, serve
from vivactl.client import Refusal
from vivactl.http import serve_socket
from vivactl.triggers.app import build
from vivactl.triggers.backlog import Backlog
from vivactl.triggers.connections import MOST_CONNECTIONS, Connection
from vivactl.triggers.port import Port
from vivad.protocol.trigger import DOOR, KEPT, TRIGGERS, Listening


def _listen(config: Listening, ready: Ready) -> None:
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)  # Anybody could fill the log with its warnings.
    secrets = Path(config.secrets)
    try:
        port, backlog = Port(config.port, secrets.with_name(DOOR)), Backlog(secrets.with_name(KEPT))
    except Refusal as refusal:
        raise Refusal(refusal.code, refusal.message, "Choose another: `vivactl trigger port PORT`.") from None

    async def until_relieved() -> None:
        ready()
        working, last = asyncio.create_task(backlog.work_off()), asyncio.create_task(port.last_holders_end())
        last.add_done_callback(lambda _: backlog.look_again())
        await port.pass_on()
        working.cancel()
        await Connection.finish_all()

    # uvicorn's own limit turns the newcomer away, so it is set out of reach.
    serve_socket(build(secrets, backlog), port.socket, until_relieved, 100 * MOST_CONNECTIONS, Connection)


if __name__ == "__main__":
    serve(TRIGGERS, _listen)
