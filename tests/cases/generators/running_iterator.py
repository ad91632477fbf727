"""A loop is compiled while it runs, over a generator or instance that others can still reach."""

import gc
import inspect
import sys
import weakref

N = 4000


def numbers(data):
    try:
        for item in data:
            yield item * 2
    finally:
        print("closed at", item)


def chain(data):
    yield from numbers(data)
    yield -1


def looked_at(make):
    data, total = list(range(N)), 0
    before = sys.getrefcount(data)
    source = make(data)
    for item in source:
        total += item
        if item == 6000:
            print(inspect.getgeneratorstate(source), sorted(source.gi_frame.f_locals), next(source))
    print(total, inspect.getgeneratorstate(source), sys.getrefcount(data) - before)


def left(make, how):
    source = make(list(range(N)))
    try:
        for item in source:
            if item == 7000:
                if how == "break":
                    break
                elif how == "close":
                    source.close()
                else:
                    item // 0
    except ZeroDivisionError:
        print("raised")
    print(how, next(source, "ended"))
    del source
    print("dropped")


def stepped_twice():
    source, total = (item + 1 for item in list(range(N))), 0
    for item in source:
        total += item * next(source)
    return total


def zipped_with_itself():
    source = (item + 1 for item in list(range(N)))
    return sum(a * b for a, b in zip(source, source))


def inner_is_shared():
    data = iter(list(range(N)))
    total = 0
    for item in (item + 1 for item in data):
        total += item * next(data)
    return total


def resumes_itself():
    def selfish():
        for item in range(N):
            yield next(source) if item == N - 5 else item

    source, total = selfish(), 0
    try:
        for item in source:
            total += item
    except ValueError as error:
        print(total, error)


def is_itself():
    def selfish():
        for _ in range(N):
            yield source

    source, count = selfish(), 0
    for item in source:
        count += item is source
    return count


def collected():
    total = 0
    for item in ([item] for item in range(N)):
        total += item[0]
        if item[0] % 1500 == 0:
            gc.collect()
    return total


class Counter:
    leaked = None

    def __init__(self, stop, event):
        self.at, self.stop, self.event = 0, stop, event

    def __iter__(self):
        return self

    def __next__(self):
        if self.at == self.stop:
            raise StopIteration
        self.at += 1
        if self.at == self.event:
            self.extra = "late"
            Counter.leaked = self
        return self.at


def counted(event, watch):
    counter, total = Counter(N, event), 0
    seen = weakref.ref(counter, lambda _: print("freed")) if watch else None
    holder = [counter]
    del counter
    for item in holder.pop():
        total += item
        if watch and item == 3500:
            print(vars(seen()))
    print(total, Counter.leaked and vars(Counter.leaked))
    Counter.leaked = None


for _ in range(3):
    for make in numbers, chain:
        looked_at(make)
        for how in "break", "close", "raise":
            left(make, how)
    print(stepped_twice(), zipped_with_itself(), inner_is_shared(), is_itself(), collected())
    resumes_itself()
    for event in 0, 3000:
        counted(event, False)
        counted(event, True)

data = list(range(N))
before = sys.getrefcount(data)
for _ in range(30):
    results = sum(x * x for x in data), any(x < 0 for x in data), max(a - b for a, b in zip(data, data))
print(results, sys.getrefcount(data) - before)
