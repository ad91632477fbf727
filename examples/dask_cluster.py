"""Integrates a function on a local Dask cluster whose workers are accelerated.

pip install distributed
python examples/dask_cluster.py
"""

import sys

from distributed import Client, LocalCluster

import backedge

SLICES = 8
STEPS = 2_000_000


def area(part: int) -> float:
    """Integrate 4 / (1 + x^2) over one slice of [0, 1], by the midpoint rule."""
    width = 1.0 / (SLICES * STEPS)
    total = 0.0
    for step in range(part * STEPS, (part + 1) * STEPS):
        x = (step + 0.5) * width
        total += 4.0 / (1.0 + x * x)
    return total * width


def tier_of_area() -> str:
    """Ask a worker's own report what runs the loop above."""
    tiers = (loop.tier for loop in backedge.report().loops if loop.function == "area")
    return next(tiers, "off")


if __name__ == "__main__":
    # Workers that start after this inherit it. On a cluster that is already running, use
    # client.run(backedge.enable), or start the workers with BACKEDGE=jit.
    backedge.enable()
    # Threads would share one GIL, so each worker is a process with one thread.
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster) as client:
        print(f"pi is about {sum(client.gather(client.map(area, range(SLICES)))):.9f}")
        for worker, tier in client.run(tier_of_area).items():
            print(f"{worker} ran the loop in tier {tier}", file=sys.stderr)
