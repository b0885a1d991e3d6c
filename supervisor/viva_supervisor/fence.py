"""A job's side of the fence. Its launcher and the proxy meet through named pipes, so neither needs the daemon."""

import os
import shlex

from viva_proxy.policy import BELL, FROM_JOB, POLICY, TO_JOB
from viva_supervisor.job import Fence

# bubblewrap tells its namespace on the first descriptor, and holds the command back until the second has a line.
BUBBLEWRAP_FENCE = ["--unshare-net", "--info-fd", "8", "--block-fd", "9"]


def announce(fence: Fence, sandbox: str) -> str:
    """Make the job's files in the proxy's folder, and return the lines that its launcher must start with."""
    name = os.urandom(8).hex()
    stem = f"{fence.proxy}/{name}"
    with open(os.open(stem + POLICY, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(fence.policy)
    for suffix in (FROM_JOB, TO_JOB):
        os.mkfifo(stem + suffix, 0o600)
    # Opened both ways, a pipe never waits for its other end.
    lines = f"exec 8<>{shlex.quote(stem + FROM_JOB)} 9<>{shlex.quote(stem + TO_JOB)}\n"
    lines += f"echo {name} 1<>{shlex.quote(f'{fence.proxy}/{BELL}')}\n"
    return lines if sandbox == "bubblewrap" else f"{lines}read -r _v_word <&9\n"


def seatbelt_fence(fence: Fence | None) -> list[str]:
    """A rule can name no host but `localhost` or `*`, and no range of ports. Name lookups would carry data out."""
    if fence is None:
        return [
            '(allow network-outbound (remote ip "*:*"))',
            '(allow network-bind network-inbound (local ip "*:*"))',
            '(allow network-outbound (remote unix-socket (literal "/private/var/run/mDNSResponder")))',
            '(allow mach-lookup (global-name "com.apple.dnssd.service") (global-name "com.apple.networkd"))',
            '(allow mach-lookup (global-name "com.apple.SystemConfiguration.DNSConfiguration"))',
        ]
    return [
        '(deny network-outbound (remote ip "*:*"))',
        '(deny network-inbound (local ip "*:*"))',
        '(allow network-bind network-inbound (local ip "localhost:*"))',
        *(f'(allow network-outbound (remote ip "localhost:{port}"))' for port in fence.ports),
        '(deny network-outbound (remote unix-socket (literal "/private/var/run/mDNSResponder")))',
        '(deny mach-lookup (global-name "com.apple.dnssd.service") (global-name "com.apple.nsurlsessiond"))',
    ]
