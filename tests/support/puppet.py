"""A live run that a test speaks as, through the run's own socket."""

import pytest

from vivactl.client import Client, Refusal

IDLE = "exec sleep 600"


class Puppet:
    def __init__(self, viva, answer):
        self.id, self.task = answer["execution_id"], answer["task_id"]
        assert self.id, answer["waiting"]
        self._socket = str(viva.home / "runs" / self.id / "files" / "socket")

    def call(self, command, /, **args):
        with Client(self._socket, patience=0) as client:
            return client.call(command, **args)

    def refused(self, command, /, **args):
        with pytest.raises(Refusal) as caught:
            self.call(command, **args)
        return caught.value

    def forbidden(self, command, /, **args):
        refusal = self.refused(command, **args)
        assert refusal.code == "FORBIDDEN", refusal.message
        return refusal.message
