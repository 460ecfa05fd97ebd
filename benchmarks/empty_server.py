"""A handler that does nothing, served as the API is, on the socket that the argument numbers."""

import socket
import sys

import uvicorn
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from streamminer.web.server import configured


async def empty(_):
    return Response(b"{}", media_type="application/json")


app = Starlette(routes=[Route("/v1/recommendations", empty)])
listener = socket.socket(fileno=int(sys.argv[1]))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
uvicorn.Server(configured(app)).run([listener])
