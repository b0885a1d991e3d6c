"""What the daemon tells the proxy of a job, and what the proxy leaves in the job's folder."""

from pathlib import Path

from msgspec import Struct

from viva_proxy.hosts import Host

# Part of the proxy's folder. Raise it when a proxy of the last release could not read a policy: both then run.
FORMAT = "1"
BELL = "bell"  # a named pipe, which takes the name of each job that is new or has a new policy
# A job's files in the proxy's folder: its policy, the pipes from and to its launcher, and what bubblewrap told.
POLICY, FROM_JOB, TO_JOB, NAMESPACE = ".json", ".from", ".to", ".namespace"
REFUSED, REACHED = "refused-hosts", "reached-hosts"  # in the job's own folder, one host a line
FORBIDDEN_PORTS = "forbidden-ports"  # in the proxy's folder, one a line: those that no job may be allowed
MOST_RECORDED = 100


class KeyRoute(Struct, frozen=True):
    """Requests to the proxy's own address go to `origin`, with the key in the place of its stand-in."""

    origin: str
    stand_in: str
    key: str


class Policy(Struct, frozen=True, kw_only=True, omit_defaults=True):
    folder: str = ""  # the job's
    subjects: list[str] = []  # what it works for: allowing a host for one of these allows it here
    port: int  # the proxy's, as the job sees it
    password: str | None = None  # only where the job shares this machine's loopback, and has no namespace
    named: list[Host] = []  # by the owner's own settings, so at any address
    listed: list[Host] = []  # at public addresses only, and on the web's ports unless they name one
    public: bool = False
    quiet: list[Host] = []  # refused without a record
    served: list[int] = []  # the job's ports that this machine may reach
    aliases: list[int] = []  # ports at which the job's tools expect the owner's proxy, and find this one
    upstream: dict[str, str] = {}  # the owner's proxies by scheme, and `no` for the exceptions
    key: KeyRoute | None = None

    @property
    def local(self) -> list[Host]:
        """This machine's services that the job may reach."""
        return [host for host in self.named if host.port and host.is_loopback]


def recorded(folder: Path, name: str) -> list[str]:
    try:
        return (folder / name).read_text("ascii").split()
    except (FileNotFoundError, NotADirectoryError):
        return []
