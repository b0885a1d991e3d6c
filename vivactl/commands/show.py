from vivactl.derive import prints
from vivactl.executions import print_execution
from vivad.protocol.execution import SHOW

command = prints(SHOW)(print_execution)
