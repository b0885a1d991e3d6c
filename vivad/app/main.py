"""`vivad`: the daemon, in the foreground."""

import argparse
import asyncio
import gc
import logging
import os
import resource
import signal
import socket
import sys
from contextlib import closing, suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import NoReturn

import structlog
from sqlite_utils import Database

from viva_supervisor.platform import NATIVE, Platform
from vivad import __version__
from vivad.app.wiring import build
from vivad.maintenance.environment import adopt_saved
from vivad.maintenance.upgrade import become_new_version
from vivad.model.errors import VivaError
from vivad.model.home import Home, current_home
from vivad.protocol.events import DaemonStarted
from vivad.store.database import open_database

log = structlog.get_logger()
_LOG_BYTES, _OLDER_LOGS = 5 * 2**20, 3


def main(platform: Platform = NATIVE) -> None:
    parser = argparse.ArgumentParser(prog="vivad", description="Viva's daemon, for $VIVA_HOME (default ~/.viva).")
    parser.add_argument("--version", action="store_true", help="show the version")
    parser.add_argument("--service", action="store_true", help="use the environment that `vivactl autostart` saved")
    arguments = parser.parse_args()
    if arguments.version:
        print(__version__)  # A running daemon asks its successor this, to learn whether all of it loads.
    elif _run(arguments.service, platform):
        become_new_version()


def _run(service: bool, platform: Platform) -> bool:
    """Whether it ended to make way for a new version."""
    home = current_home()
    try:
        home.create()
        home.lock()
        _log_to(home.log)
        if service:
            adopt_saved(home)
        _raise_descriptor_limit()
        with closing(open_database(home)) as db:
            return asyncio.run(_serve(home, db, platform))
    except VivaError as error:
        final = os.EX_OK if platform.macos else os.EX_CONFIG  # launchd starts again after any other code
        _refuse(error, final if service else 1)
    except OSError as error:
        hint = f"Check that {home.path} is a folder that you can write, with free space."
        _refuse(VivaError("UNAVAILABLE", str(error), hint), 1)


def _refuse(error: VivaError, exit_code: int) -> NoReturn:
    print(f"error: {error.code}: {error.message}\n{error.hint}", file=sys.stderr)
    if structlog.is_configured():  # A service has no terminal, so `vivactl daemon start` looks in the log.
        log.critical("daemon.refused", cause=error.message, hint=error.hint)
    sys.exit(exit_code)


async def _serve(home: Home, db: Database, platform: Platform) -> bool:
    daemon = build(home, db, platform)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, daemon.background.stopping.set)
    daemon.alarms.start()
    with daemon.store.transaction():
        daemon.store.journal.append(DaemonStarted(__version__))
    daemon.recovery.recover()
    for ready in daemon.ready:
        ready()
    daemon.server.open()
    daemon.queue.open()
    gc.freeze()  # What the start has loaded stays, so collections need not look at it again.
    log.info("daemon.ready", version=__version__)
    _tell_systemd_ready()
    await daemon.background.stopping.wait()
    for close in daemon.closing:
        close()
    await _cancel_others()
    log.info("daemon.stopped")
    return daemon.upgrade.due


async def _cancel_others() -> None:
    """A task that is cancelled while it starts a subprocess can wait for ever; `asyncio.run` then cancels it again."""
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    if others:
        await asyncio.wait(others, timeout=1)


def _tell_systemd_ready() -> None:
    """sd_notify(3). A leading @ stands for the abstract namespace."""
    if address := os.environ.pop("NOTIFY_SOCKET", None):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, suppress(OSError):
            manager.sendto(b"READY=1", "\0" + address[1:] if address.startswith("@") else address)


def _log_to(path: Path) -> None:
    """One JSON object a line, from structlog and from the libraries' own loggers alike."""
    shared: list[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
        structlog.processors.format_exc_info,
    ]
    formatter = structlog.stdlib.ProcessorFormatter
    handler = RotatingFileHandler(path, maxBytes=_LOG_BYTES, backupCount=_OLDER_LOGS, encoding="utf-8")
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
