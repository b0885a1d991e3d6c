from vivactl.derive import prints
from vivactl.executions import print_executions
from vivad.protocol.execution import LIST

command = prints(LIST)(print_executions)
