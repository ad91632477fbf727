"""A generator raises while it handles another exception."""

from collections import deque


def drain(q):
    try:
        raise OSError("first")
    except OSError:
        while True:
            yield q.popleft()


def drain2(q):
    try:
        raise OSError("first")
    except OSError:
        while True:
            yield q.remove(1)


def drain3(q):
    try:
        raise OSError("first")
    except OSError:
        while True:
            yield q.pop()


def main(g):
    t = 0
    for x in g:
        t += 1


for g in drain(deque(range(3_000))), drain2(deque([1] * 3_000)), drain3(set(range(3_000))):
    try:
        main(g)
    except Exception as e:
        print(type(e).__name__, repr(e.__context__))
