"""Loops that await on every iteration, with and without giving way to the event loop."""

import asyncio
import sys


async def produce(queue, count):
    for n in range(count):
        await queue.put(n)
    await queue.put(None)


async def drain(queue):
    while (item := await queue.get()) is not None:
        yield item


async def consume(queue):
    total = 0
    async for item in drain(queue):
        total += item
    return total


async def spin(count):
    for _ in range(count):
        await asyncio.sleep(0)


async def run(count):
    queue = asyncio.Queue(maxsize=16)
    _, total, _ = await asyncio.gather(produce(queue, count), consume(queue), spin(count // 4))
    return total


def main(scale):
    print(asyncio.run(run(max(1, round(450_000 * scale)))))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
