"""A proxy on loopback that loses some of Redis's replies to writes that were applied."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

_APPLIED = b":1\r\n"


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        client, request = self.request, b""
        with socket.create_connection(self.server.target) as redis, suppress(ConnectionError):
            while True:
                source = select.select([client, redis], [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                if source is client:
                    request += data
                    redis.sendall(data)
                elif data == _APPLIED and self.server.loses(request):
                    return
                else:
                    request = b""
                    client.sendall(data)


class Proxy(socketserver.ThreadingTCPServer):
    """Hangs up instead of confirming the next write to a key that ends in `doomed`."""

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target, self.doomed = ("127.0.0.1", port), None
        self.url = f"redis://127.0.0.1:{self.server_address[1]}"

    def loses(self, request):
        if lost := (doomed := self.doomed) and f"{doomed}\r\n".encode() in request:
            self.doomed = None
        return lost


@contextmanager
def proxy_to(port):
    with Proxy(port) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
