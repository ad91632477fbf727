"""Random loop programs, checked against plain CPython in each tier.

    python -m tests.fuzz --seeds 0:1000 --out failures

`grammar` reads the rules in `rules/`, `generate` expands them into a program that uses pieces of
`library`, `runner` compares batches of programs through `worker`, and `shrink` cuts a failure down.
"""
