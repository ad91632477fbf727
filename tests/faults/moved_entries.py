"""A key leaves the entry of a dict in which a loop has always found it."""


class Row:
    def __init__(self):
        self.name, self.size = "shared", 5


def total(rows):
    result = 0
    for row in rows:
        try:
            result += row["size"]
        except KeyError:
            result -= 1000
    return result


def halve(table, victim):
    for key in table:
        if key == victim:
            del table[key]
            table[-1] = 7
        table[key] //= 2
    return sum(table.values())


moved = {"name": "moved", "size": 2}
moved["size"] = moved.pop("size") + 1
odd = [{}, {"size": 4}, {1: 2, "size": 6}, {"a": 1, "".join(["si", "ze"]): 8}, vars(Row()), moved]
for last in odd:
    print(total([{"name": "usual", "size": 1}] * 1500 + [last]))
try:
    print(halve(dict.fromkeys(range(3000), 10), 2900))
except KeyError as error:
    print(repr(error))
