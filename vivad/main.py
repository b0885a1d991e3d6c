"""`vivad`: the daemon, in the foreground."""

import argparse
import asyncio
import logging
import resource
import signal
import sys
from contextlib import closing, suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

import structlog

from vivad import __version__
from vivad.address import home_folder
from vivad.control.command import load_commands
from vivad.control.server import Server
from vivad.dispatch.queue import Queue
from vivad.dispatch.recovery import recover
from vivad.home import Home
from vivad.model.errors import VivaError
from vivad.store.database import open_database
from vivad.store.store import Store
from vivad.viva import Viva

log = structlog.get_logger()


def main() -> None:
    parser = argparse.ArgumentParser(prog="vivad", description="Viva's daemon, for $VIVA_HOME (default ~/.viva).")
    parser.add_argument("--version", action="version", version=__version__)
    parser.parse_args()
    home = Home(Path(home_folder()))
    try:
        home.create()
        home.lock()
        _log_to(home.log)
        _raise_descriptor_limit()
        with closing(open_database(home)) as db:
            asyncio.run(_serve(home, Store(db)))
    except VivaError as error:
        sys.exit(f"error: {error.code}: {error.message}\n{error.hint}")
    except OSError as error:
        sys.exit(
            f"error: UNAVAILABLE: {error}\nCheck that {home.path} is a folder that you can write, with free space."
        )


async def _serve(home: Home, store: Store) -> None:
    load_commands()
    viva = Viva(home, store)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, viva.stopping.set)
    viva.alarms.start()
    with store.transaction():
        viva.journal.append("daemon.started", version=__version__)
    recover(viva)
    for ready in viva.hooks.ready:
        ready()
    viva[Server].open()
    viva[Queue].open()
    log.info("daemon.ready", version=__version__)
    await viva.stopping.wait()
    for close in viva.hooks.closing:
        close()
    viva.alarms.close()
    log.info("daemon.stopped")


def _log_to(path: Path) -> None:
    """One JSON object a line, from structlog and from the libraries' own loggers alike."""
    shared: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
        structlog.processors.format_exc_info,
    ]
    formatter = structlog.stdlib.ProcessorFormatter
    handler = RotatingFileHandler(path, maxBytes=5 * 2**20, backupCount=3, encoding="utf-8")
    handler.setFormatter(formatter(structlog.processors.JSONRenderer(ensure_ascii=False), foreign_pre_chain=shared))
    logging.basicConfig(handlers=[handler], level=logging.INFO, force=True)  # importing circus has already called it
    logging.getLogger("circus").setLevel(logging.WARNING)
    structlog.configure(
        processors=[*shared, formatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        cache_logger_on_first_use=True,
    )


def _raise_descriptor_limit() -> None:
    """A live run takes a few descriptors, and service managers give as few as 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 10240 if hard == resource.RLIM_INFINITY else min(hard, 10240)  # macOS refuses more
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
