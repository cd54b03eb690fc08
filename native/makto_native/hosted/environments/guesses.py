"""Guessing at legal actions from the bracketed examples in an observation, such as [bet] or [0 3]."""

import re
from collections.abc import Iterator
from random import Random
from string import ascii_lowercase

_EXAMPLE = re.compile(r"\[[^\[\]\n]{1,60}\]")
_PART = re.compile(r"<[\w -]+>|\d+|[A-Za-z]+")
_CHARACTERS_READ = 6000
_CLOSE_GUESSES, _WILD_GUESSES = 400, 4000
_SMALL_TALK = ("Hello.", "I am not sure.", "Go on.")


def examples_in(observation: str, tags: list[str]) -> list[str]:
    """The first ones, which explain the rules, and the last ones, which are about the present position."""
    ends = f"{observation[:_CHARACTERS_READ]}\n{observation[-_CHARACTERS_READ:]}"
    return [example for example in dict.fromkeys(_EXAMPLE.findall(ends)) if example not in tags]


def guesses(examples: list[str], random: Random) -> Iterator[str]:
    """Distinct guesses: examples and close variations, then every example, wild variations and small talk."""
    tried: set[str] = set()
    for guess in _all_guesses(examples, random):
        if guess not in tried:
            tried.add(guess)
            yield guess


def _all_guesses(examples: list[str], random: Random) -> Iterator[str]:
    if examples:
        yield from (_vary(random.choice(examples), random, False) for _ in range(_CLOSE_GUESSES))
        yield from random.sample(examples, len(examples))
        yield from (_vary(random.choice(examples), random, True) for _ in range(_WILD_GUESSES))
    yield from random.sample(_SMALL_TALK, len(_SMALL_TALK))


def _vary(example: str, random: Random, wild: bool) -> str:
    """Changes numbers and single letters. A wild guess also takes words, such as `row`, for placeholders."""
    limit = random.choice((3, 6, 10, 26) if wild else (4, 10))

    def replace(match: re.Match[str]) -> str:
        part = match[0]
        if part.isdigit():
            return str(random.randrange(max(limit, int(part) + 1)))
        if part.startswith("<") or (wild and random.random() < 0.6):
            return str(random.randrange(limit))
        if len(part) == 1 and random.random() < 0.7:
            letter = random.choice(ascii_lowercase[:limit])
            return letter.upper() if part.isupper() else letter
        return part

    return _PART.sub(replace, example)
