"""A template whose "imports" are the code in STANDIN_IMPORTS."""

import os
import socket
import sys

from omni_live.warm.template import ForkServer

if __name__ == "__main__":
    channel = socket.socket(fileno=int(sys.argv[1]))
    ForkServer(lambda: exec(os.environ["STANDIN_IMPORTS"], {"os": os}), lambda _: None).run(channel)
