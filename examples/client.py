"""A client for a running arf, in Python's standard library alone. Usage: python3 client.py SOCKET"""

import array
import base64
import json
import socket
import sys


def request(path, method, **params):
    """Sends one request as bare JSON, prints any streamed output, and returns the result."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)
        connection.sendall(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode())
        lines = connection.makefile("rb")
        while lines.readline().strip():
            pass  # The HTTP head.
        for message in map(json.loads, lines):
            if message.get("method") == "output":
                print(message["params"]["text"], end="", flush=True)
            elif "error" in message:
                raise RuntimeError(message["error"]["message"])
            elif message["result"].get("error") is not None:
                raise RuntimeError("R: " + message["result"]["error"])
            else:
                return message["result"]
    raise ConnectionError("arf closed the connection without replying")


path = sys.argv[1]
request(path, "set", name="x", value={"type": "double", "values": [1, 2, 3]})
request(path, "evaluate", code='for (i in x) cat("step ", i, "\\n", sep = ""); squares <- x^2', visible=True, stream=True)
squares = request(path, "get", name="squares")["object"]
print("squares:", array.array("d", base64.b64decode(squares["base64"])).tolist())
