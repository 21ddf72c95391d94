"""The HTTP server under every stand-in for an index or a channel."""

from http.server import ThreadingHTTPServer

_used_ports = set()


class LoopbackServer(ThreadingHTTPServer):
    """Listens on a port that no earlier server of this process had.

    envsolve, uv and rattler cache pages by address, so a port used twice would show one test the packages of another.
    """

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        rejected = []  # Held open, so that the system has to offer another port.
        while self.server_port in _used_ports:
            rejected.append(self.socket)
            super().__init__(("127.0.0.1", 0), handler)
        for listener in rejected:
            listener.close()
        _used_ports.add(self.server_port)
