import asyncio
import json
import sys

import msgspec

from vivad.agents.acp.client import Client
from vivad.agents.acp.turn import Turn

if __name__ == "__main__":
    sys.exit(asyncio.run(Client(msgspec.convert(json.loads(sys.argv[1]), Turn)).run(sys.argv[2:])))
