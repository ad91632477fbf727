"""`super()` finds a mixin that comes after a built-in base."""


class Mixin:
    def __init__(self):
        self.ready = True


class Name(str, Mixin):
    def reset(self, n):
        ready = 0
        for i in range(n):
            self.ready = False
            super().__init__()
            ready += self.ready
        return ready


print(Name().reset(3_000))
