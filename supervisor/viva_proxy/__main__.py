"""`python -m viva_proxy FOLDER DAEMON_PID`"""

import asyncio
import resource
import sys
from contextlib import suppress
from pathlib import Path

from viva_proxy.service import Service

most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
with suppress(ValueError, OSError):  # macOS sets no hard limit, yet refuses more than 10,240
    resource.setrlimit(resource.RLIMIT_NOFILE, (10_240 if most == resource.RLIM_INFINITY else most, most))
asyncio.run(Service(Path(sys.argv[1]), int(sys.argv[2])).serve())
