"""A faulty network on loopback: relay.py PMCD_PORT swallow-names|SECONDS_OF_DELAY

Prints the port that it listens on, and then a line for each request that it swallows.
"""
import socket
import struct
import sys
import threading
import time

NAME_REQUESTS = 0x700E, 0x7010  # PDU_PMNS_NAMES, PDU_PMNS_TRAVERSE


def pass_answers(pmcd: socket.socket, client: socket.socket) -> None:
    for data in iter(lambda: pmcd.recv(65536), b""):
        client.sendall(data)


def pass_requests(client: socket.socket, port: int, fault: str) -> None:
    pmcd = socket.create_connection(("127.0.0.1", port))
    threading.Thread(target=pass_answers, args=(pmcd, client), daemon=True).start()
    for head in iter(lambda: client.recv(8, socket.MSG_WAITALL), b""):
        length, kind = struct.unpack("!ii", head)
        rest = client.recv(length - 8, socket.MSG_WAITALL)
        if fault != "swallow-names":
            time.sleep(float(fault))
        elif kind in NAME_REQUESTS:
            print("swallowed", flush=True)
            continue
        pmcd.sendall(head + rest)


def main() -> None:
    server = socket.socket()
    server.bind(("127.0.0.1", 0))
    server.listen()
    print(server.getsockname()[1], flush=True)
    while True:
        arguments = server.accept()[0], int(sys.argv[1]), sys.argv[2]
        threading.Thread(target=pass_requests, args=arguments, daemon=True).start()


main()
