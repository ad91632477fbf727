"""An index leaves its range in the middle of a counted loop, at either end."""


def total(items, first, last, done):
    for i in range(first, last):
        done[0] += items[i - 2] + items[i + 1]


for first, last in [(2, 4000)] * 3 + [(2, 5001), (0, 3000), (-4000, 100), (4999, 6000)]:
    done = [0]
    try:
        total(list(range(5000)), first, last, done)
    except IndexError:
        print("out of range")
    print(done)
