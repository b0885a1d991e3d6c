from vivactl.derive import prints
from vivactl.overview import print_status
from vivad.protocol.status import STATUS

command = prints(STATUS)(print_status)
