"""Solves contest problems on maximum flow, palindromes and tours, many test cases each."""

import sys
from collections import deque

INF = 10**18
seed = 1


def rnd(n):
    global seed
    seed = seed * 48271 % 2147483647
    return seed % n


def flow(n, m):
    g = [[] for _ in range(n)]
    for _ in range(m):
        u, v, c = rnd(n), rnd(n), rnd(100) + 1
        if u != v:
            g[u].append([v, c, len(g[v])])
            g[v].append([u, 0, len(g[u]) - 1])

    def dfs(u, f):
        if u == n - 1:
            return f
        while it[u] < len(g[u]):
            e = g[u][it[u]]
            if e[1] and lv[e[0]] == lv[u] + 1:
                d = dfs(e[0], min(f, e[1]))
                if d:
                    e[1] -= d
                    g[e[0]][e[2]][1] += d
                    return d
            it[u] += 1
        return 0

    ans = 0
    while True:
        lv = [0] + [-1] * (n - 1)
        q = deque([0])
        while q:
            u = q.popleft()
            for v, c, _ in g[u]:
                if c and lv[v] < 0:
                    lv[v] = lv[u] + 1
                    q.append(v)
        if lv[-1] < 0:
            return ans
        it = [0] * n
        while f := dfs(0, INF):
            ans += f


def pals(n):
    s = "^#" + "#".join("ab"[rnd(2)] for _ in range(n)) + "#$"
    p = [0] * len(s)
    c = r = 0
    for i in range(1, len(s) - 1):
        if i < r:
            p[i] = min(r - i, p[2 * c - i])
        while s[i + p[i] + 1] == s[i - p[i] - 1]:
            p[i] += 1
        if i + p[i] > r:
            c, r = i, i + p[i]
    return sum((x + 1) // 2 for x in p)


def tour(n):
    d = [[rnd(1000) for _ in range(n)] for _ in range(n)]
    dp = [[INF] * n for _ in range(1 << n)]
    dp[1][0] = 0
    for S in range(1, 1 << n, 2):
        for u in range(n):
            if dp[S][u] == INF:
                continue
            for v in range(n):
                if not S >> v & 1 and dp[S][u] + d[u][v] < dp[S | 1 << v][v]:
                    dp[S | 1 << v][v] = dp[S][u] + d[u][v]
    return min(dp[-1][u] + d[u][0] for u in range(1, n))


T = max(1, int(70 * (float(sys.argv[1]) if len(sys.argv) > 1 else 1)))
A = B = C = 0
for _ in range(T):
    A += flow(200, 2000)
    B += pals(4000)
    C += tour(11)
print(A, B, C, sep="\n")
