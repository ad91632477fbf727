"""Parses sales records into dicts, joins them to a price list and pivots by region and month."""

import random
import sys

REGIONS = ["north", "south", "east", "west", "online"]
FIELDS = ["date", "region", "product", "quantity", "discount"]


def make_lines(rng, products):
    return [
        f"2025-{rng.randint(1, 12):02d}-{rng.randint(1, 28):02d},{rng.choice(REGIONS)},"
        f"{rng.choice(products)},{rng.randint(1, 30)},{rng.choice(['', '0.05', '0.1', 'n/a'])}"
        for _ in range(5000)
    ]


def parse(lines):
    for line in lines:
        record = dict(zip(FIELDS, line.split(",")))
        record["quantity"] = int(record["quantity"])
        discount = record["discount"]
        record["discount"] = float(discount) if discount and discount[0].isdigit() else 0.0
        yield record


def pivot(records, prices):
    table = {}
    for record in records:
        revenue = prices[record["product"]] * record["quantity"] * (1 - record["discount"])
        key = (record["region"], int(record["date"][5:7]))
        cell = table.setdefault(key, {"revenue": 0.0, "orders": 0, "largest": 0.0})
        cell["revenue"] += revenue
        cell["orders"] += 1
        if revenue > cell["largest"]:
            cell["largest"] = revenue
    return table


def main(scale):
    rng = random.Random(11)
    prices = {f"SKU{n:04d}": rng.randint(100, 9999) / 100 for n in range(200)}
    lines = make_lines(rng, list(prices))
    for _ in range(max(1, round(100 * scale))):
        table = pivot(parse(lines), prices)
    for key, cell in sorted(table.items(), key=lambda item: -item[1]["revenue"])[:3]:
        print(key, f"{cell['revenue']:.2f} {cell['largest']:.2f}", cell["orders"])


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
