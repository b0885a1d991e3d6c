import logging
from pathlib import Path

from vivactl.channel import Ready, serve
from vivactl.client import Refusal
from vivactl.http import serve_http
from vivactl.triggers.app import build
from vivactl.triggers.connections import MOST_CONNECTIONS, Connection
from vivad.protocol.trigger import TRIGGERS, Listening


def _listen(config: Listening, ready: Ready) -> None:
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)  # Anybody could fill the log with its warnings.
    # uvicorn's own limit turns the newcomer away, so it is set out of reach.
    try:
        serve_http(build(Path(config.secrets)), config.port, ready, 100 * MOST_CONNECTIONS, Connection)
    except Refusal as refusal:
        raise Refusal(refusal.code, refusal.message, "Choose another: `vivactl trigger port PORT`.") from None


if __name__ == "__main__":
    serve(TRIGGERS, _listen)
