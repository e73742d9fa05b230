"""The cuts are real, silent and, if so asked, one-way. So are the delays."""

import subprocess
import sys
import time

from harness.network import Host, Network

# Sends the word on each line of its input to the address before it. An empty line asks for one received.
# With IP_RECVERR, a refusal by the hub would be an exception.
PEER = """
import socket, sys
own = socket.socket(type=socket.SOCK_DGRAM)
own.setsockopt(socket.IPPROTO_IP, 11, 1)
own.bind(("", 9))
own.settimeout(300)
print("listening", flush=True)
for order in map(str.split, sys.stdin):
    if order:
        own.sendto(order[1].encode(), (order[0], 9))
    print("sent" if order else own.recv(100).decode(), flush=True)
"""


class Peer:
    def __init__(self, host: Host) -> None:
        self.host = host
        command = host.command(sys.executable, "-c", PEER)
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self._answer() == "listening"

    def send(self, to: "Peer", word: str) -> None:
        print(to.host.address, word, file=self._process.stdin, flush=True)
        assert self._answer() == "sent"

    def receive(self) -> str:
        print(file=self._process.stdin, flush=True)
        return self._answer()

    def _answer(self) -> str:
        assert self._process.stdout
        return self._process.stdout.readline().strip()


def test_a_cut_drops_one_direction_of_one_link_until_every_overlapping_cut_is_mended(
    network: Network,
) -> None:
    one, two, three = (Peer(network.add_host(name)) for name in ("one", "two", "three"))
    one.send(two, "before")
    assert two.receive() == "before"

    for cut in [network.cut([(one.host, two.host)]) for _ in range(2)]:
        one.send(two, "lost")
        # This follows the lost one through the hub, so that one has met the cut by the time this arrives.
        one.send(three, "aside")
        assert three.receive() == "aside"
        two.send(one, "back")
        assert one.receive() == "back"
        network.mend(cut)

    one.send(two, "after")
    assert two.receive() == "after"


def test_a_delay_holds_packets_back_and_loses_none(network: Network) -> None:
    near, far = (Peer(network.add_host(name)) for name in ("near", "far"))
    with network.delayed([(near.host, far.host)], 0.2):
        sent = time.monotonic()
        near.send(far, "late")
        assert far.receive() == "late"
        assert time.monotonic() - sent >= 0.2
