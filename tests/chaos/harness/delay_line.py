"""usage: delay_line.py DEVICE SECONDS

Hands each packet that is routed into a TUN device back, that much later.
It stands in for `netem`, which not every kernel has.
"""

import fcntl
import os
import select
import struct
import sys
import time
from collections import deque
from contextlib import suppress

TUNSETIFF = 0x400454CA
TUN_WITHOUT_HEADERS = 0x0001 | 0x1000


def main(device: str, seconds: float) -> None:
    tun = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH22x", device.encode(), TUN_WITHOUT_HEADERS))
    print("ready", flush=True)
    held: deque[tuple[float, bytes]] = deque()
    while True:
        select.select([tun], [], [], max(0, held[0][0] - time.monotonic()) if held else None)
        with suppress(BlockingIOError):
            while packet := os.read(tun, 65536):
                held.append((time.monotonic() + seconds, packet))
        while held and held[0][0] <= time.monotonic():
            os.write(tun, held.popleft()[1])


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
