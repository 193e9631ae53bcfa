"""Delays loopback connections, as a network would. Usage: relay.py SECONDS FROM:TO..."""

import asyncio
import contextlib
import functools
import sys
import time


async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
    on_the_wire: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(64)

    async def deliver() -> None:
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while (packet := await on_the_wire.get())[1]:
                await asyncio.sleep(packet[0] - time.monotonic())
                writer.write(packet[1])
                await writer.drain()

    delivery = asyncio.create_task(deliver())
    with contextlib.suppress(ConnectionError):
        while data := await reader.read(1 << 20):
            await on_the_wire.put((time.monotonic() + delay, data))
    await on_the_wire.put((0, b""))
    await delivery


async def join(
    port: int, delay: float, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    answers, requests = await asyncio.open_connection("127.0.0.1", port)
    await asyncio.gather(carry(reader, requests, delay), carry(answers, writer, delay))


async def main(delay: float, routes: list[str]) -> None:
    servers = []
    for route in routes:
        near, far = map(int, route.split(":"))
        servers.append(
            await asyncio.start_server(functools.partial(join, far, delay), "127.0.0.1", near)
        )
    await asyncio.gather(*(server.serve_forever() for server in servers))


if __name__ == "__main__":
    asyncio.run(main(float(sys.argv[1]), sys.argv[2:]))
