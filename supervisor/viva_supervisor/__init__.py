"""Processes only: launch, confine, watch, adopt, stop. Knows no task or member."""

from viva_supervisor.job import OUTPUT, Ending, Identity, Job
from viva_supervisor.launcher import launcher_argv
from viva_supervisor.marks import is_marked
from viva_supervisor.process import Process
from viva_supervisor.rules import Rule
from viva_supervisor.sandbox import sandbox_problem
from viva_supervisor.supervisor import Supervisor
from viva_supervisor.system import boot_id

__all__ = [
    "OUTPUT",
    "Ending",
    "Identity",
    "Job",
    "Process",
    "Rule",
    "Supervisor",
    "boot_id",
    "is_marked",
    "launcher_argv",
    "sandbox_problem",
]
