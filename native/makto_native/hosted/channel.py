"""Lines of JSON to and from makto."""

import json
import os
import threading
from collections.abc import Iterator
from typing import Any

Message = dict[str, Any]


class Channel:
    """Takes over standard input and output, so that hosted code's `print` and `input` cannot reach it."""

    def __init__(self) -> None:
        self._reader = os.fdopen(os.dup(0), encoding="utf-8")
        self._writer = os.fdopen(os.dup(1), "w", encoding="utf-8")
        self._writing = threading.Lock()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def __iter__(self) -> Iterator[Message]:
        return map(json.loads, self._reader)

    def send(self, message: Message) -> None:
        line = json.dumps(message, allow_nan=False)
        with self._writing:
            print(line, file=self._writer, flush=True)
