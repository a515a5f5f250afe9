#!/usr/bin/env python3
"""Follow one seqcast stream to its end, as docs/protocol.md describes.

Each message is a line of sequence, key, headers and data, tab-separated and
percent-encoded. Gaps go to stderr. This example uses the default groups and port,
and leaves out sealing, TCP, zstd, queries and the check for replayed control messages.
"""

import argparse
import contextlib
import hashlib
import select
import socket
import struct
import sys
import time
import uuid
import zlib
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from itertools import islice
from urllib.parse import quote, urlencode

Addr = tuple[str, int]

BASE, PORT = IPv4Address("239.192.0.0"), 7733
CONTROL = (str(BASE + 1), PORT)
HEADER = struct.Struct(">2sBBBBHHHIQ16sQQQ")
ENTRY = struct.Struct(">16s16s16s6s8s8QB")
DATA, STATUS, HELLO, NAK, REFUSAL, CHALLENGE = range(1, 7)
NO_RECORD = 0xFFFF
MAX_RECORD = 16_973_824
MAX_HELD = 8192  # datagrams kept behind a hole; later ones are asked for again
MAX_REPAIRERS = 16
RETRY = 0.02  # seconds


def checksum(datagram: bytes) -> bytes:
    blanked = datagram[:5] + b"\0" + datagram[6:12] + bytes(4) + datagram[16:]
    return zlib.crc32(blanked).to_bytes(4)


def pack_addr(addr: Addr) -> bytes:
    return socket.inet_aton(addr[0]) + addr[1].to_bytes(2)


class ShortError(ValueError):
    """The bytes ended inside a field."""


@dataclass
class Reader:
    data: bytes | bytearray
    at: int = 0

    def left(self) -> int:
        return len(self.data) - self.at

    def take(self, size: int) -> bytes:
        if size > self.left():
            raise ShortError
        self.at += size
        return bytes(self.data[self.at - size : self.at])

    def uint(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.uint(1)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise ValueError("varint too long")

    def record(self) -> tuple[bool, "Reader"]:
        size, extended = divmod(self.varint(), 2)
        if size > MAX_RECORD:
            raise ValueError("record too large")
        return bool(extended), Reader(self.take(size))


def message(extended: bool, body: Reader) -> str:
    """Render a message's key, headers and data."""
    key_size, form = divmod(body.varint(), 4) if extended else (0, 0)
    if form > 1:
        raise ValueError("not a message")
    key = body.take(key_size)
    count = body.varint() if form == 1 else 0
    headers = [(body.take(body.varint()), body.take(body.varint())) for _ in range(count)]
    return f"{quote(key)}\t{urlencode(headers)}\t{quote(body.take(body.left()), safe=' ')}"


@dataclass
class Printer:
    """Turns datagrams, taken in order, into messages and exact gaps."""

    next: int
    carry: bytearray = field(default_factory=bytearray)
    loss: str = ""  # the cause of a gap whose end is not yet known

    def lose(self, cause: str) -> None:
        self.carry.clear()
        self.loss = self.loss or cause

    def gap(self, resume: int, cause: str) -> None:
        if resume > self.next:
            print(f"gap {self.next}-{resume - 1} {cause}", file=sys.stderr)
            self.next = resume
        self.loss = ""

    def datagram(self, offset: int, sequence: int, payload: bytes) -> None:
        try:
            if self.carry:
                self.carry += payload[:offset]  # NO_RECORD is past any payload's end
                self.records()
                if self.carry and offset == NO_RECORD:
                    return
            if self.loss and sequence >= self.next:
                self.gap(sequence, self.loss)
            if self.carry or sequence != self.next:
                raise ValueError("records disagree with the header")
            self.carry += payload[offset:]
            self.records()
        except ValueError:
            self.lose("unreadable")

    def records(self) -> None:
        while self.carry:
            reader = Reader(self.carry)
            try:
                extended, body = reader.record()
            except ShortError:
                return
            del self.carry[: reader.at]
            count, form = divmod(Reader(body.data).varint(), 4) if extended else (1, 0)
            if form < 2:
                self.show([message(extended, body)])
            elif 1 <= count <= 1 << 32:
                self.batch(count, form, body)
            else:
                raise ValueError("bad count")

    def batch(self, count: int, form: int, body: Reader) -> None:
        body.varint()
        kind = body.uint(1) if body.left() else None
        messages: list[str] = []
        if (form, kind) == (2, 0):
            with contextlib.suppress(ValueError):
                messages = [message(*body.record()) for _ in range(count)]
        if messages and not body.left():
            self.show(messages)
        else:
            self.gap(self.next + count, "upstream" if (form, kind) == (3, 0) else "unreadable")

    def show(self, messages: list[str]) -> None:
        for text in messages:
            print(f"{self.next}\t{text}", flush=True)
            self.next += 1


@dataclass
class Hole:
    since: float
    due: float = 0
    tries: int = 0
    gone: set[Addr] = field(default_factory=set)


class Subscriber:
    def __init__(self, interface: IPv4Address, topic: bytes) -> None:
        self.topic, self.id, self.sent = topic, uuid.uuid4().bytes, 0
        self.own = socket.socket(type=socket.SOCK_DGRAM)
        self.own.bind((str(interface), 0))
        self.own.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, interface.packed)
        self.addr = pack_addr(self.own.getsockname())
        self.sockets = [self.own]
        topic_hash = int.from_bytes(hashlib.sha256(topic).digest()[:8])
        for group in BASE + 1, BASE + 2 + topic_hash % (65536 - 2):
            s = socket.socket(type=socket.SOCK_DGRAM)
            s.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            s.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
            s.bind((str(group), PORT))
            s.setsockopt(
                socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group.packed + interface.packed
            )
            self.sockets.append(s)
        self.started = self.heard = time.monotonic()
        self.cookies: dict[Addr, int] = {}  # of each repairer, 0 until it challenges us
        self.stream, self.publisher = b"", ("", 0)
        self.done = self.last = 0  # datagram numbers: dealt with, and known to exist
        self.mark, self.ended = (0, 1), False
        self.held: dict[int, tuple[int, int, bytes]] = {}
        self.holes: dict[int, Hole] = {}
        self.out = Printer(1)

    def send(self, kind: int, body: bytes, to: Addr) -> None:
        self.sent += 1
        fields = (b"SQ", 1, kind, HEADER.size, 0, 0, 0, 0, 0, 0, self.id, self.sent)
        datagram = HEADER.pack(*fields, time.time_ns(), 0) + b"\1" + self.addr + body
        self.own.sendto(datagram[:12] + checksum(datagram) + datagram[16:], to)

    def hello(self, want: int, leaving: bool = False) -> None:
        fixed = struct.pack(">BBBHQ", 2, want, leaving, 0, 0)
        topics = struct.pack(">HB", 1, len(self.topic)) + self.topic
        self.send(HELLO, fixed + b"\6python" + topics + bytes(2), CONTROL)

    def receive(self, datagram: bytes, source: Addr) -> None:
        header = HEADER.unpack(Reader(datagram).take(HEADER.size))
        magic, version, kind, size, repair, flags, _, offset, _, to, sender, number = header[:12]
        if (magic, version) != (b"SQ", 1) or flags & 0xFF or not 64 <= size < len(datagram):
            return
        if datagram[12:16] != checksum(datagram):
            return
        if kind != DATA:
            body = Reader(datagram, size)
            origin = [body.take(6) for _ in range(body.uint(1))]
            for_us = sender != self.id and to in (0, int.from_bytes(self.addr))
            if for_us and pack_addr(source) in origin:
                self.control(kind, sender, source, body)
        elif sender == self.stream and self.done < number <= self.done + MAX_HELD:
            self.held[number] = (offset, header[-1], datagram[size:])
            self.last = max(self.last, number)
            if not repair & 1:
                self.heard = time.monotonic()

    def control(self, kind: int, sender: bytes, source: Addr, body: Reader) -> None:
        if kind == STATUS:
            body.take(2)
            for _ in range(body.uint(1)):
                self.entry(sender, source, Reader(body.take(body.uint(2))))
        elif kind == HELLO:
            role, _, flags = body.take(3)
            if role & 4 and flags & 1:
                self.cookies.pop(source, None)
            elif role & 4 and not flags & 2 and len(self.cookies) < MAX_REPAIRERS:
                self.cookies.setdefault(source, 0)
        elif kind == CHALLENGE and source in self.cookies:
            self.cookies[source] = body.uint(8)
        elif kind == REFUSAL and body.take(16) == self.stream:
            body.take(1 + 16)
            for _ in range(body.uint(1)):
                first, last = body.uint(8), body.uint(8)
                for number, hole in self.holes.items():
                    if first <= number <= last:
                        hole.gone.add(source)

    def entry(self, sender: bytes, source: Addr, entry: Reader) -> None:
        fields = ENTRY.unpack(entry.take(ENTRY.size))
        stream, publisher = fields[:2]
        start, first, last, _, number, sequence, clock, _, flags = fields[5:]
        if entry.take(entry.uint(1)) != self.topic or sender != publisher:
            return
        young = (clock - start) / 1e9 <= time.monotonic() - self.started
        if not self.stream and (young or not flags & 1):
            self.stream, self.publisher = stream, source
            self.cookies[source] = 0
            self.done, self.out.next = (0, 1) if young else (number, sequence)
            print(f"stream {uuid.UUID(bytes=stream)}", file=sys.stderr)
        if stream == self.stream:
            if self.done == 0:
                self.out.next = max(self.out.next, first)
            self.last, self.mark = max(self.last, last), max(self.mark, (number, sequence))
            self.ended |= bool(flags & 1)
            self.heard = time.monotonic()

    def deliver(self, now: float) -> None:
        while self.done < self.last:
            number = self.done + 1
            if number in self.held:
                offset, sequence, payload = self.held.pop(number)
                if number == 1:
                    self.out.next = sequence
                self.out.datagram(offset, sequence, payload)
            elif (hole := self.holes.get(number)) is None or now - self.started < 0.25:
                break
            elif not (left := self.cookies.keys() - hole.gone):
                self.out.lose("expired")
            elif hole.tries >= 8 * len(left) and now - hole.since >= 5:
                self.out.lose("unanswered")
            else:
                break
            self.holes.pop(number, None)
            self.done = number
        if self.out.loss and self.mark[0] == self.done:
            self.out.gap(self.mark[1], self.out.loss)

    def nak(self, now: float) -> None:
        """Ask for the first holes: from each logger in turn, then from the publisher."""
        repairers = sorted(self.cookies, key=lambda addr: addr == self.publisher)
        asks: dict[Addr, list[int]] = {}
        missing = (n for n in range(self.done + 1, self.last + 1) if n not in self.held)
        for number in islice(missing, 48):
            hole = self.holes.setdefault(number, Hole(now))
            if now >= hole.due and (left := [r for r in repairers if r not in hole.gone]):
                asks.setdefault(left[hole.tries % len(left)], []).append(number)
                hole.tries, hole.due = hole.tries + 1, now + RETRY
        for to, numbers in asks.items():
            body = struct.pack(">Q16sBB", self.cookies[to], self.stream, 1, len(numbers))
            self.send(NAK, body + b"".join(struct.pack(">QQ", n, n) for n in numbers), to)

    def run(self) -> None:
        waits, hello_due = [0.01, 0.02, 0.05, 0.1, 1], 0.0
        while True:
            now = time.monotonic()
            if now >= hello_due:
                self.hello(want=5 if waits else 0)
                hello_due = now + (waits.pop(0) if waits else 1)
            for s in select.select(self.sockets, [], [], RETRY / 2)[0]:
                with contextlib.suppress(BlockingIOError):
                    for _ in range(64):
                        with contextlib.suppress(ValueError):
                            self.receive(*s.recvfrom(8972, socket.MSG_DONTWAIT))
            now = time.monotonic()
            self.deliver(now)
            self.nak(now)
            if self.stream and self.done >= self.last:
                if self.ended:
                    self.out.gap(self.mark[1], self.out.loss or "unreadable")
                    return
                if now - self.heard > 10:
                    sys.exit(f"gap {self.out.next}- abandoned")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("interface", type=IPv4Address, help="an IPv4 address of this host")
    parser.add_argument("topic", type=str.encode, help="a topic's exact name")
    args = parser.parse_args()
    if args.interface.is_unspecified:
        parser.error("0.0.0.0 names no interface; give the address of one")
    if not 0 < len(args.topic) < 256 or set(args.topic) & set(b" *#>"):
        parser.error("a topic is 1 to 255 bytes, without spaces or wildcards")
    try:
        subscriber = Subscriber(args.interface, args.topic)
    except OSError as error:
        parser.error(f"cannot join on {args.interface}: {error}; give an address of this host")
    with contextlib.suppress(KeyboardInterrupt):
        subscriber.run()
    subscriber.hello(want=0, leaving=True)


if __name__ == "__main__":
    main()
