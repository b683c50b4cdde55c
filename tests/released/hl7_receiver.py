"""An HL7 receiver that keeps each message as it came."""

import threading
from contextlib import contextmanager
from socketserver import BaseRequestHandler, ThreadingTCPServer

END = b"\x1c\r"


class Handler(BaseRequestHandler):
    def handle(self):
        received = b""
        while not received.endswith(END):
            chunk = self.request.recv(1 << 20)
            if not chunk:
                return
            received += chunk
        message = received[1 : -len(END)].decode()
        self.server.messages.append(message)
        control_id = field(message, "MSH", 10)
        self.request.sendall(f"\x0bMSH|^~\\&|RIS||||20260105||ACK|1|P|2.5.1\rMSA|AA|{control_id}\r".encode() + END)


def field(message, segment, number):
    """A field of the first such segment. MSH counts its separator as field 1."""
    line = next(line for line in message.split("\r") if line.startswith(segment))
    return line.split("|")[number - 1 if segment == "MSH" else number]


@contextmanager
def receiving():
    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.messages = []
        server.variables = {"OPGNODE_SITES__SOUTH__HL7__ADDRESS": f"127.0.0.1:{server.server_address[1]}"}
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()
