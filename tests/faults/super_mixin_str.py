"""`super()` prefers a mixin's method to that of `object`."""


class Mixin:
    def __str__(self):
        return "mixin"


class Bag(dict, Mixin):
    def label(self):
        return super().__str__()


def main(n):
    bag, hits = Bag(), 0
    for i in range(n):
        hits += bag.label() == "mixin"
    return hits


print(main(3_000))
