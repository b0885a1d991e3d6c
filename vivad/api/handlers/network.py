"""`allow`."""

from functools import partial

from viva_proxy.hosts import parse_list
from vivad.api.call import Call
from vivad.api.command import handles
from vivad.model.errors import VivaError
from vivad.model.hosts import checked_hosts
from vivad.model.places import Repository
from vivad.model.work import Task
from vivad.protocol.events import HostsAllowed
from vivad.protocol.network import ALLOW, AllowedHosts, Allowing
from vivad.runner.refusals import refused_hosts
from vivad.sandbox.proxy import ProxyProcess
from vivad.store.repositories import repository_at
from vivad.store.store import Store
from vivad.system.component import component


@component
class NetworkHandlers:
    store: Store
    proxy: ProxyProcess

    @handles(ALLOW)
    def allow(self, call: Call, args: Allowing) -> AllowedHosts:
        execution = call.execution(args.id)
        if not (hosts := checked_hosts(args.hosts or refused_hosts(self.store, execution))):
            raise VivaError("INVALID", f"{execution.id} was refused no host", "Name the hosts to allow.")
        task = self.store[Task].get(execution.task_id)
        repository = repository_at(self.store, task.repositories[0]) if task.repositories else None
        if repository:
            self.store[Repository].update(repository, allow_host=checked_hosts(repository.allow_host + hosts))
        else:
            self.store[Task].update(task, allow_host=checked_hosts(task.allow_host + hosts))
        path = repository.path if repository else None
        self.store.journal.append(HostsAllowed(hosts=hosts, repository=path), task)
        self.store.after_commit(partial(self.proxy.allow, path or task.id, parse_list(hosts)))
        return AllowedHosts(task.id, path, hosts)
