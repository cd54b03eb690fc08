"""Asks its model for several votes at once, and casts the commonest. Other turns take one call."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any


def ballot_in(reply: str) -> str:
    return str(json.loads(reply[reply.index("{") : reply.rindex("}") + 1]).get("vote"))


def answer(turn: Any) -> str:
    samples = turn.options["samples"] if turn.kind == "vote" else 1
    with ThreadPoolExecutor(samples) as pool:
        replies: list[str] = sorted(pool.map(lambda _: turn.ask(turn.messages, turn.schema), range(samples)))
    legal = [reply for reply in replies if not turn.problem_with(reply)]
    if len(legal) < 2:
        # If it cannot be used, the turn is asked again, as it is of any agent.
        return (legal or replies)[0]
    counts = Counter(map(ballot_in, legal))
    return max(legal, key=lambda reply: counts[ballot_in(reply)])
