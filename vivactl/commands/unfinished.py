from vivactl.derive import prints
from vivactl.text import say
from vivad.protocol.execution import UNFINISHED

command = prints(UNFINISHED)(lambda _: say("Recorded."))
