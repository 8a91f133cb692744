"""`python -m omni_live.warm CHANNEL`: a template of the engine, which takes requests on that descriptor."""

import socket
import sys

from omni_live.warm import engine
from omni_live.warm.template import ForkServer

if __name__ == "__main__":
    channel = socket.socket(fileno=int(sys.argv[1]))
    ForkServer(engine.load, engine.adjust_fork).run(channel)
