"""Runs programs one after another in this process: `worker.py SECONDS PROGRAM...`.

What a program writes, from Python or from native code, goes to PROGRAM.out. PROGRAM.done appears
once it has ended and been freed, and holds the number of regions compiled meanwhile. A program that
takes more than SECONDS of processor time ends the process by a signal that no stuck loop can block.

This file imports little, because every import is compiled too at a low threshold.
"""

import faulthandler
import gc
import os
import resource
import signal
import sys

ACCELERATED = "BACKEDGE" in os.environ


def compiled() -> int:
    if not ACCELERATED:
        return 0
    import backedge

    return backedge.report().totals.compiled


def run(path: str, seconds: float) -> None:
    with open(f"{path}.out", "wb") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    with open(path, "rb") as file:
        source = file.read()
    before = compiled()
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_REAL, 30 + 10 * seconds)
    namespace = {"__name__": "__main__"}
    try:
        exec(compile(source, "<program>", "exec"), namespace)
    except Exception as error:
        print("uncaught", repr(error))
    sys.stdout.flush()

    # The order in which the collector frees what is left is not defined.
    with open(os.devnull, "w") as sys.stderr:
        del namespace
        gc.collect()
    sys.stderr = sys.__stderr__
    count = compiled() - before
    with open(f"{path}.done", "w") as done:
        done.write(str(count))


def main() -> None:
    faulthandler.enable()
    # Shrinking can remove the statement that bounds a program, which is always tried plain first.
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**25, 2**25))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if not ACCELERATED and sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
    compiled()
    gc.freeze()
    for path in sys.argv[2:]:
        run(path, float(sys.argv[1]))


if __name__ == "__main__":
    main()
