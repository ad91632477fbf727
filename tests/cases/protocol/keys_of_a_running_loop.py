"""A key that a loop takes from a dict is looked up in that dict and in others, as they change."""


class Record:
    def __init__(self, names):
        for index, name in enumerate(names):
            setattr(self, name, -index)


def combine(first, second, emptied):
    total = 0
    for key in first:
        total = total * 3 % 1000003 + first[key] + second.get(key, 7)
        if key in second:
            second[key] += 1
        if key == emptied:
            second.clear()
    return total


def moving(table):
    total = 0
    try:
        for key, value in table.items():
            total += table[key]
            if value == 17:
                table[key] = table.pop(key) + 1000
                total += table[key]
    except RuntimeError as error:
        return total, str(error)
    return total


names = [f"name{index}" for index in range(25)]
for keys in names, list(range(1000, 1025)), [(name, 1) for name in names]:
    table = {key: index for index, key in enumerate(keys)}
    holes = dict(table)
    for key in keys[::3]:
        del holes[key]
    others = [
        table | {},
        dict(reversed(table.items())),
        dict.fromkeys(keys[:4], 5),
        {},
        holes,
        {0.5: 1} | table,
        vars(Record(names)),
    ]
    for other in others:
        alike = dict(table)
        print(sum(combine(table, alike, None) for _ in range(200)))
        print(combine(table, other, None), combine(holes | {}, other, keys[10]), other)
    print({moving(dict(table)) for _ in range(200)})
    print([(sum(it), sum(frozenset(it))) for it in ({1, 2, 3} - {2}, set(), {0.1, 1e16, -1e16})])
    print([sum(it.values()) for it in (table, holes, vars(Record(names)), {1: 1, 2: 0.5})])
