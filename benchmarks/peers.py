"""The peers, each in a scratch folder and off the network."""

import os
import subprocess
from contextlib import contextmanager

from measure import process, scratch
from support.harness import until


@contextmanager
def _serving(argv, answers, env=None):
    server = subprocess.Popen(argv, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        until(lambda: subprocess.run(answers, env=env, capture_output=True).returncode == 0)
        yield
    finally:
        server.terminate()
        server.wait()


@contextmanager
def supervisorctl_status(running=10):
    with scratch() as folder:
        config = folder / "supervisord.conf"
        config.write_text(
            f"[supervisord]\nnodaemon=true\nlogfile={folder}/log\npidfile={folder}/pid\nchildlogdir={folder}\n"
            f"[unix_http_server]\nfile={folder}/sock\n[supervisorctl]\nserverurl=unix://{folder}/sock\n"
            "[rpcinterface:supervisor]\n"
            "supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface\n"
            f"[program:job]\ncommand=sleep 3000\nnumprocs={running}\nprocess_name=job%(process_num)s\n"
        )
        status = ["supervisorctl", "-c", config, "status"]
        with _serving(["supervisord", "-c", config], status):
            yield process(*status, env={"PATH": os.environ["PATH"], "LANG": "C.UTF-8"})


@contextmanager
def pueue():
    with scratch() as folder:
        env = {"PATH": os.environ["PATH"], "HOME": str(folder), "XDG_RUNTIME_DIR": str(folder)}
        with _serving(["pueued"], ["pueue", "status"], env):
            yield lambda *words: subprocess.run(["pueue", *words], env=env, capture_output=True, check=True).stdout


@contextmanager
def task_spooler():
    with scratch() as folder:
        env = {"PATH": os.environ["PATH"], "TS_SOCKET": str(folder / "sock"), "TS_MAXFINISHED": "1000000"}
        try:
            yield lambda *words: subprocess.run(["tsp", *words], env=env, stdout=subprocess.DEVNULL, check=True)
        finally:
            subprocess.run(["tsp", "-K"], env=env)
