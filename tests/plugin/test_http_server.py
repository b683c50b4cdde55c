import socket
from contextlib import ExitStack

import httpx

from opgnode.http_server import listening_socket, serving_in_thread


def test_an_answers_body_does_not_wait_for_the_acknowledgement_of_its_headers():
    async def app(scope, receive, send):
        transport = send.__self__.transport
        no_delay = transport.get_extra_info("socket").getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": b"at once" if no_delay else b"late"})

    with ExitStack() as stack:
        bound = stack.enter_context(listening_socket("127.0.0.1", 0))
        stack.enter_context(serving_in_thread(lambda: app, bound))
        assert httpx.get(f"http://127.0.0.1:{bound.getsockname()[1]}", trust_env=False).text == "at once"
