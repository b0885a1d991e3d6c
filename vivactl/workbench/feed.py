"""The board, as it changes. The daemon holds each request back until it has something new to say."""

import time
from collections.abc import Callable

from vivactl.client import Client, Refusal
from vivad.protocol.workbench import BOARD, Board, BoardRequest

RETRY_SECONDS = 0.5  # only while there is no daemon


def follow(deliver: Callable[[Board | None], object]) -> None:
    """Never returns. None stands for a daemon that has gone."""
    client, version = Client(patience=0), ""
    while True:
        try:
            board = client.ask(BOARD, BoardRequest(version or None))
        except Refusal:
            if version:
                deliver(None)
            version = ""
            time.sleep(RETRY_SECONDS)
        else:
            if board:
                version = board.version
                deliver(board)
