"""Clients that misbehave, and ways to see what they do to a server."""

import http.client
import re
import socket

ROW = {"area": 90, "age": 20}
TABLE = {"area": [52, 61, 75, 80, 88, 95, 104, 110], "age": [40, 12, 55, 8, 9, 30, 21, 62], "y": list(range(8))}
SMALL_CSV = b"area,age\n90,20\n"
LARGE_CSV = b"area,age\n" + b"90,20\n" * 100_000


def train(api, **config):
    return api.train(TABLE, target="y", cv={"folds": 2}, **config)


def connect(service, sent=b""):
    connection = socket.create_connection(("127.0.0.1", service.port), timeout=60)
    connection.sendall(sent)
    return connection


def head(method, path, length=0, content_type="text/csv"):
    lines = [f"{method} {path} HTTP/1.1", "Host: localhost", f"Content-Type: {content_type}"]
    return "\r\n".join([*lines, f"Content-Length: {length}", "", ""]).encode()


def reply_on(connection):
    """The status, headers and body."""
    with http.client.HTTPResponse(connection) as reply:
        reply.begin()
        return reply.status, reply.headers, reply.read()


def in_lane(service, lane):
    pattern = rf'shrinkage_lane_requests{{lane="{lane}"}} (\S+)'
    return float(re.search(pattern, service.api.get("/metrics").text)[1])
