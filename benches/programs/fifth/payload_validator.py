"""Checks nested order payloads against a schema and masks the personal fields for the log."""

import random
import sys
from collections import Counter

LINE = {
    "sku": {"type": str, "check": lambda s: s[:3].isupper() and s[4:].isdigit()},
    "quantity": {"type": int, "min": 1, "max": 20},
    "price": {"type": (int, float), "min": 0},
    "note": {"type": str, "optional": True},
}
CUSTOMER = {
    "email": {"type": str, "check": lambda s: "." in s.partition("@")[2]},
    "phone": {"type": str, "optional": True},
    "country": {"type": str, "enum": {"DE", "FR", "GB", "US"}},
}
ORDER = {
    "type": dict,
    "fields": {
        "id": {"type": int},
        "customer": {"type": dict, "fields": CUSTOMER},
        "lines": {"type": list, "items": {"type": dict, "fields": LINE}},
    },
}
SENSITIVE = frozenset({"email", "phone"})


def validate(value, schema, path="$"):
    if not isinstance(value, schema["type"]):
        yield path, f"unexpected {type(value).__name__}"
        return
    if "min" in schema and value < schema["min"]:
        yield path, "too small"
    if "max" in schema and value > schema["max"]:
        yield path, "too large"
    if "enum" in schema and value not in schema["enum"]:
        yield path, "not allowed"
    if (check := schema.get("check")) and not check(value):
        yield path, "malformed"
    for name, child in schema.get("fields", {}).items():
        if name in value:
            yield from validate(value[name], child, f"{path}.{name}")
        elif not child.get("optional", False):
            yield f"{path}.{name}", "missing"
    if "items" in schema:
        for position, item in enumerate(value):
            yield from validate(item, schema["items"], f"{path}[{position}]")


def redact(value, key=None):
    match value:
        case dict():
            return {k: redact(v, k) for k, v in value.items()}
        case list():
            return [redact(item) for item in value]
        case str() if key in SENSITIVE:
            return value[:2] + "".join("*" if c.isalnum() else c for c in value[2:])
        case _:
            return value


def fake_order(rng, number):
    lines = [
        dict(sku=f"ABC-{rng.randrange(9999)}", quantity=rng.randint(1, 21), price=4.5 * i)
        for i in range(rng.randint(1, 6))
    ]
    customer = {"email": f"buyer{number}@example.com", "country": rng.choice(["DE", "GB", "US"])}
    if number % 3:
        customer["phone"] = f"+44 7700 900{number % 1000:03}"
    if rng.random() < 0.3:
        target = rng.choice([customer, *lines])
        name = rng.choice(list(target))
        if rng.random() < 0.3:
            del target[name]
        else:
            target[name] = rng.choice([None, "n/a", -1])
    return {"id": number, "customer": customer, "lines": lines}


def main(scale):
    rng = random.Random(422)
    problems = Counter()
    accepted, logged = 0, None
    for number in range(int(44000 * scale)):
        order = fake_order(rng, number)
        errors = list(validate(order, ORDER))
        for path, message in errors:
            problems[f"{path.rsplit('.', 1)[-1]}: {message}"] += 1
        if not errors:
            accepted += 1
            logged = redact(order)
    print(accepted, "accepted, last from", logged["customer"])
    print(problems.most_common(5))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
