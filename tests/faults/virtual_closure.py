"""A finished generator lets go of its closure."""

log = []


class Resource:
    def __del__(self):
        log.append("del")


def rows(r):
    return (i for i in range(3) if r)


def main(rs):
    while rs:
        g = rows(rs.pop())
        for x in g:
            pass
        log.append("after")
        g = None


main([Resource() for _ in range(1_000)])
print(log[-4:])
