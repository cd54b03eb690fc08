"""`python -m makto_native.hosted.environments SETUP TIMEOUT` answers requests in order."""

import json
import os
import sys

from ..channel import Channel
from ..user_code import describe
from .adapter import Setup
from .host import Host

channel = Channel()
host = Host(Setup(**json.loads(sys.argv[1])), float(sys.argv[2]))
for request in channel:
    try:
        channel.send({"result": getattr(host, request.pop("call"))(**request)})
    except (Exception, SystemExit) as error:
        channel.send({"error": describe(error)})
os._exit(0)  # An environment's own threads must not keep the process alive.
