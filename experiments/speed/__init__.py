"""Side-by-side timings. Importing this package pins numerical libraries to one thread."""

import os
import resource
import subprocess
import time

for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"):
    os.environ.setdefault(_name, "1")


def cpu_seconds(work, repeats=3):
    """The least CPU time that `work()` takes in this process."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def command_cost(*command, repeats=3):
    """The least CPU time that a command takes, and its peak memory in GB."""
    runs = []
    for _ in range(repeats):
        process = subprocess.Popen([str(part) for part in command], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{command} failed")
        runs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6))
    return min(runs)


def peak_gb():
    """This process's peak memory so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
