"""Routes requests through an API gateway that checks roles and limits each client's rate."""

import random
import sys
from collections import Counter
from dataclasses import dataclass, field
from enum import Enum

RESOURCES = ["users", "invoices", "projects", "reports"]
GRANTS = {
    "viewer": ["projects:read", "reports:read"],
    "accountant": ["invoices:*", "reports:read"],
    "editor": ["projects:*", "users:read"],
    "admin": ["*:*"],
}


class Status(Enum):
    OK = 200
    FORBIDDEN = 403
    NOT_FOUND = 404
    THROTTLED = 429


class Rejected(Exception):
    def __init__(self, status: Status) -> None:
        super().__init__(status.name)
        self.status = status


@dataclass
class Client:
    roles: list[str]
    tokens: float = 5.0
    last_seen: float = 0.0
    touched: dict[str, int] = field(default_factory=dict)

    def spend_token(self, now: float) -> None:
        self.tokens = min(5.0, self.tokens + (now - self.last_seen) * 2.2)
        self.last_seen = now
        if self.tokens < 1:
            raise Rejected(Status.THROTTLED)
        self.tokens -= 1

    def may(self, resource: str, action: str) -> bool:
        for role in self.roles:
            for grant in GRANTS.get(role, []):
                what, how = grant.split(":")
                if what in ("*", resource) and how in ("*", action):
                    return True
        return False


@dataclass(frozen=True, slots=True)
class Route:
    method: str
    segments: list[str]
    resource: str

    def match(self, method: str, parts: list[str]) -> dict[str, str] | None:
        if method != self.method or len(parts) != len(self.segments):
            return None
        params = {}
        for expected, actual in zip(self.segments, parts):
            if expected.startswith("{"):
                params[expected[1:-1]] = actual
            elif expected != actual:
                return None
        return params


def handle(routes: list[Route], client: Client, request: dict) -> Status:
    client.spend_token(request["time"])
    parts = request["path"].strip("/").split("/")
    for route in routes:
        if (params := route.match(request["method"], parts)) is None:
            continue
        if not client.may(route.resource, "read" if route.method == "GET" else "write"):
            raise Rejected(Status.FORBIDDEN)
        if "id" in params:
            client.touched[route.resource] = int(params["id"])
        return Status.OK
    raise Rejected(Status.NOT_FOUND)


def main(scale):
    rng = random.Random(443)
    routes = [
        Route(method, ["v1", resource, *tail], resource)
        for resource in RESOURCES
        for method in ("GET", "PUT")
        for tail in ([], ["{id}"], ["{id}", "history"])
    ]
    clients = [Client(rng.sample(list(GRANTS), 2)) for _ in range(50)]
    outcomes = Counter()
    for n in range(max(1, round(165_000 * scale))):
        item = rng.randrange(5000)
        tail = rng.choice(["", f"/{item}", f"/{item}", f"/{item}/history"])
        request = {
            "time": n / 100,
            "method": rng.choice(["GET"] * 12 + ["PUT"] * 4 + ["PATCH"]),
            "path": f"/v1/{rng.choice(RESOURCES)}{tail}",
        }
        try:
            status = handle(routes, rng.choice(clients), request)
        except Rejected as error:
            status = error.status
        outcomes[status] += 1
    print({status.value: outcomes[status] for status in Status})
    print("last ids:", sum(sum(client.touched.values()) for client in clients))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
