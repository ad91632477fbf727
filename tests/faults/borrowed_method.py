"""A method of C is put in a class that it does not apply to."""


class Proxy:
    append = list.append  # applies to no Proxy: every call raises TypeError


def main(n, p):
    errors = 0
    for i in range(n):
        try:
            p.append(i)
        except TypeError:
            errors += 1
    return errors


print(main(3_000, Proxy()))
