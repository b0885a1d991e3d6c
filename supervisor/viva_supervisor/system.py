"""The one interface to what Linux and macOS do differently with processes, file events and temporary folders."""

import sys

if sys.platform == "darwin":
    from viva_supervisor.darwin import Events, boot_id, mark_of, send_signal, shared_temporary, sight
else:
    from viva_supervisor.linux import Events, boot_id, mark_of, send_signal, shared_temporary, sight

__all__ = ["Events", "boot_id", "mark_of", "send_signal", "shared_temporary", "sight"]
