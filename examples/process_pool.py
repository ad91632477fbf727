"""Counts primes in a process pool. One enable() in the parent accelerates every worker.

python examples/process_pool.py
"""

import sys
from concurrent.futures import ProcessPoolExecutor

import backedge

LIMIT = 1_000_000
CHUNK = 125_000


def count_primes(start: int) -> tuple[int, int]:
    """Count the odd primes in one chunk. Also return how much this worker has compiled."""
    primes = 0
    for n in range(max(start, 2) + 1, start + CHUNK, 2):
        divisor = 3
        while divisor * divisor <= n and n % divisor:
            divisor += 2
        if divisor * divisor > n:
            primes += 1
    return primes, backedge.report().totals.compiled


if __name__ == "__main__":
    backedge.enable()
    with ProcessPoolExecutor(max_workers=2) as pool:
        counts, compiled = zip(*pool.map(count_primes, range(0, LIMIT, CHUNK)), strict=True)
    print(f"{1 + sum(counts)} primes below {LIMIT}")
    print(f"{sum(map(bool, compiled))} of {len(compiled)} chunks ran compiled", file=sys.stderr)
