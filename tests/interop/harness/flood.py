"""One client that floods a Router until it is killed: flood.py HOST:PORT CA TOKEN_FILE

It prints a line of counts each second.
"""

import asyncio
import json
import resource
import ssl
import sys
from collections import Counter, deque
from contextlib import suppress
from pathlib import Path

MOST_FILES = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
# More idle connections than a Router takes.
ASKERS, IDLE = 48, min(17_000, MOST_FILES - 500)
# Silence, half a request, half a Hadoop greeting and half a TLS record.
OPENINGS = (b"", b"GET / HT", b"hrpc\x09", b"\x16\x03\x01\x40\x00")

address, ca, token_file = sys.argv[1:]
host, port = address.split(":")
tls = ssl.create_default_context(cafile=ca)
counts: Counter[str] = Counter()


async def next_status(reader: asyncio.StreamReader) -> str:
    while True:
        try:
            await reader.readuntil(b"HTTP/1.1 ")
            return (await reader.readexactly(3)).decode()
        except asyncio.LimitOverrunError as overrun:
            # The list of applications outgrows the reader's buffer as jobs run.
            await reader.readexactly(overrun.consumed)


async def ask(token: str) -> None:
    request = f"GET /ws/v1/cluster/apps HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\n\r\n"
    while True:
        # A connection that fails at once would otherwise keep the rest from running.
        await asyncio.sleep(0)
        with suppress(OSError, asyncio.IncompleteReadError):
            reader, writer = await asyncio.open_connection(host, port, ssl=tls)
            try:
                while True:
                    writer.write(request.encode() * 16)
                    for _ in range(16):
                        status = await next_status(reader)
                        counts[status] += 1
            finally:
                writer.close()


async def idle() -> None:
    held: deque[asyncio.StreamWriter] = deque()
    while True:
        await asyncio.sleep(0)
        with suppress(OSError):
            _, writer = await asyncio.open_connection(host, port)
            writer.write(OPENINGS[counts["connections"] % len(OPENINGS)])
            counts["connections"] += 1
            held.append(writer)
        if len(held) > IDLE:
            held.popleft().close()


async def report() -> None:
    while True:
        await asyncio.sleep(1)
        print(json.dumps(counts), flush=True)


async def main() -> None:
    tokens = (Path(token_file).read_text(), "swt_forged.forged")
    await asyncio.gather(report(), *(ask(tokens[n % 2]) for n in range(ASKERS)), *(idle() for _ in range(32)))


resource.setrlimit(resource.RLIMIT_NOFILE, (MOST_FILES, MOST_FILES))
asyncio.run(main())
