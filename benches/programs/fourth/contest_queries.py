"""Answers programming-contest problems on ranges, trees and coins, in a contestant's shorthand."""

import sys
from bisect import bisect_left

MOD = 10**9 + 7
seed = 2024


def rnd(n):
    global seed
    seed = (seed * 1103515245 + 12345) % 2**31
    return (seed >> 8) % n


def solve_a(n, q):
    # point update, range maximum
    t = [0] * n + [rnd(10**6) for _ in range(n)]
    for i in range(n - 1, 0, -1):
        t[i] = max(t[2 * i], t[2 * i + 1])

    def upd(p, v):
        p += n
        t[p] = v
        while p > 1:
            p >>= 1
            t[p] = max(t[2 * p], t[2 * p + 1])

    def qry(lo, hi):
        res = -float("inf")
        lo += n
        hi += n
        while lo < hi:
            if lo & 1:
                res = max(res, t[lo])
                lo += 1
            if hi & 1:
                hi -= 1
                res = max(res, t[hi])
            lo >>= 1
            hi >>= 1
        return res

    ans = 0
    for _ in range(q):
        a, b = sorted((rnd(n), rnd(n)))
        if rnd(2):
            upd(a, rnd(10**6))
        else:
            ans = (ans * 31 + qry(a, b + 1)) % MOD
    return ans


def solve_b(n, q):
    # distances in a tree, by binary lifting
    par = [0] + [max(0, v - 1 - rnd(20)) for v in range(1, n)]
    dep = [0] * n
    for v in range(1, n):
        dep[v] = dep[par[v]] + 1
    up = [par]
    for _ in range(n.bit_length()):
        up.append([up[-1][x] for x in up[-1]])
    ans = 0
    for _ in range(q):
        u, v = rnd(n), rnd(n)
        if dep[u] < dep[v]:
            u, v = v, u
        ans += dep[u] + dep[v]
        d = dep[u] - dep[v]
        for k in range(len(up)):
            if d >> k & 1:
                u = up[k][u]
        if u != v:
            for row in up[::-1]:
                if row[u] != row[v]:
                    u, v = row[u], row[v]
            u = par[u]
        ans -= 2 * dep[u]
    return ans


def solve_c(n):
    # longest increasing subsequence
    dp = []
    for x in [rnd(10**6) for _ in range(n)]:
        i = bisect_left(dp, x)
        if i == len(dp):
            dp.append(x)
        else:
            dp[i] = x
    return len(dp)


def solve_d(n, s):
    # ways to make change
    dp = [1] + [0] * s
    for c in [rnd(90) + 1 for _ in range(n)]:
        for x in range(c, s + 1):
            dp[x] = (dp[x] + dp[x - c]) % MOD
    return dp[s]


T = max(1, round(30 * (float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)))
out = [0] * 4
while T:
    T -= 1
    res = solve_a(2000, 4000), solve_b(2000, 4000), solve_c(15000), solve_d(40, 3000)
    out = [(x + y) % MOD for x, y in zip(out, res)]
print(*out)
