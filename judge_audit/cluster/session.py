"""Joining a Ray cluster, or starting one that stays on this machine."""

import logging
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from judge_audit.errors import InputError, option

# Ray would keep its token in the home folder, which its workers do not share here.
_TOKEN = {"RAY_AUTH_TOKEN": secrets.token_hex(32)}


@contextmanager
def ray_session(address: str, workers: int) -> Iterator[None]:
    """A connection to Ray. One that the caller has made is used as it is, and left open."""
    import ray

    if ray.is_initialized():
        yield
        return
    if "://" in address:
        raise InputError(
            "Ray Data cannot run through Ray Client. Run on a node of the cluster, "
            f"with {option('address', 'auto', 'ray')}."
        )
    with ExitStack() as stack:
        options = stack.enter_context(_on_this_machine(workers)) if address == "local" else {}
        stack.callback(ray.shutdown)
        try:
            ray.init(address, logging_level=logging.ERROR, **options)
        except (ConnectionError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"Cannot use Ray at {address}: {cause} For this machine alone, give local.") from None
        yield


@contextmanager
def _on_this_machine(workers: int) -> Iterator[dict[str, object]]:
    """The options of a cluster that listens on loopback only, and contacts nobody.

    Even with usage statistics off, Ray asks cloud metadata addresses where it runs, unless its home folder
    has a file that says so. So it gets a home of its own, and its workers get the user's back.
    """
    from ray._private import ray_constants

    with tempfile.TemporaryDirectory(prefix="ray-home-", ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        own = {"HOME": str(Path.home()), "USERPROFILE": str(Path.home())}
        quiet = dict.fromkeys(["RAY_USAGE_STATS_ENABLED", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"], "0")
        quiet["RAY_worker_niceness"] = "0"  # or else any other program on the machine starves the workers
        before, clustered = dict(os.environ), ray_constants.ENABLE_RAY_CLUSTER
        os.environ.update(_TOKEN | quiet | dict.fromkeys(own, home))
        ray_constants.ENABLE_RAY_CLUSTER = False  # this process read its variable when Ray was imported
        try:
            cpus = max(workers, os.cpu_count() or 1)
            yield {"num_cpus": cpus, "include_dashboard": False, "runtime_env": {"env_vars": own}}
        finally:
            ray_constants.ENABLE_RAY_CLUSTER = clustered
            os.environ.clear()
            os.environ.update(before)
