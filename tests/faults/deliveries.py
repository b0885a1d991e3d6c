"""Deliveries in the fault run. They go to a repository of their own, since nothing else may move `main`."""

from support.harness import git, make_repository, until

WAYS = [("land", {"push": True}), ("deliver", {"merge": True}), ("deliver", {"no_pr": True})]
_PLENTY = 1_000_000


class Deliveries:
    def __init__(self, world):
        self.world = world
        self.repo, self.origin = make_repository(world.viva.root / "delivered"), world.viva.root / "origin.git"
        git(self.repo, "clone", "-q", "--bare", self.repo, self.origin)
        git(self.repo, "remote", "add", "origin", self.origin)

    def count_steps(self, way):
        return _PLENTY - self.deliver(way, _PLENTY)

    def deliver(self, way, fuse):
        """The daemon dies at that step, and the client asks again. Returns the steps that were left."""
        world, (command, args) = self.world, way
        files = "mkdir $VIVA_TASK; for n in $(seq 20); do echo $n > $VIVA_TASK/$n; done; git add .; git commit -qm work"
        task = world.submit(files, repo=[str(self.repo)])
        until(lambda: world.call("wait", id=task, seconds=5)["done"])
        world.delivered.add(task)
        world.dial(fuse=fuse)
        reply = world.call(command, **args, **({"id": task} if command == "deliver" else {"ids": [task]}))
        left = world.dial(fuse=0)
        (result,) = (reply if command == "deliver" else reply["landed"][0])["deliveries"]
        self._is_whole(task, result, clears=command == "land")
        if result["merged_into"]:  # or each worktree would be larger than the last, and fill the small disk
            git(self.repo, "rm", "-rq", task)
            git(self.repo, "commit", "-qm", "Make room")
        return left

    def _is_whole(self, task, result, clears):
        world, about = self.world, f"the delivery of {task}: {result}"
        assert git(self.repo, "status", "--porcelain") == "", f"a checkout is half written: {about}"
        told = world.rows("SELECT 1 FROM events WHERE type = 'task.delivered' AND task_id = ?", task)
        assert len(told) == 1, f"lost or repeated: {about}"
        if result["pushed_to"]:
            assert git(self.origin, "rev-parse", result["merged_into"] or result["branch"]) == result["commit"], about
        if result["merged_into"]:
            assert len(list((self.repo / task).iterdir())) == 20, about
            assert world.call("task.show", id=task)["status"] == "closed", f"merged but still open: {about}"
        else:
            world.call("task.close", id=task)
        kept = world.rows("SELECT 1 FROM worktrees WHERE task_id = ? AND removed_at IS NULL", task)
        assert bool(kept) != clears, about
