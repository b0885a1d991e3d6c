from vivactl.derive import prints
from vivactl.text import say
from vivad.protocol.status import DISMISS

command = prints(DISMISS)(lambda reply: say(f"Dismissed: {len(reply.dismissed)}."))
