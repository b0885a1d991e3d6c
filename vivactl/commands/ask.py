from vivactl.derive import prints
from vivactl.text import say
from vivad.protocol.execution import ASK

_NOTED = "The owner will see the question. No answer comes during this run: do what you can, then end."
command = prints(ASK)(lambda _: say(_NOTED))
