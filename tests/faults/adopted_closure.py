"""A generator's closure dies with its frames up to date."""

N = 1000
seen = []


class Resource:
    def __del__(self):
        seen.append((total, last))


def rows(n):
    r = Resource()
    return (i for i in range(n) if r)


def consume(g):
    global total, last
    for x in g:
        total += x
        last = [x]


for k in range(100):
    total = 0
    consume(rows(N))
wrong = [s for s in seen if s != (N * (N - 1) // 2, [N - 1])]
print(len(wrong), "wrong", wrong[:1])
