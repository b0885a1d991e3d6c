"""`python -m viva_proxy FOLDER DAEMON_PID`"""

import asyncio
import resource
import sys
from contextlib import suppress
from pathlib import Path

from viva_proxy.service import Service

with suppress(ValueError, OSError):  # macOS refuses more than 10,240
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most if sys.platform == "linux" else 10_240, most))
asyncio.run(Service(Path(sys.argv[1]), int(sys.argv[2])).serve())
