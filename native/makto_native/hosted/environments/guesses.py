"""Guessing at legal actions from the bracketed examples in an observation, such as [bet] or [0 3]."""

import re
from collections.abc import Iterator
from random import Random
from string import ascii_lowercase

_EXAMPLE = re.compile(r"\[[^\[\]\n]{1,60}\]")
_PART = re.compile(r"<[\w -]+>|\d+|[A-Za-z]+|[-+*/]")
_CHARACTERS_READ = 6000
_CLOSE_GUESSES, _WILD_GUESSES = 400, 6000
_SMALL_TALK = ("Hello.", "I am not sure.", "Go on.")


class Guesser:
    def __init__(self, observation: str, tags: list[str]) -> None:
        # The start explains the rules, and the end is about the present position.
        self._text = f"{observation[:_CHARACTERS_READ]}\n{observation[-_CHARACTERS_READ:]}"
        self.examples = [each for each in dict.fromkeys(_EXAMPLE.findall(self._text)) if each not in tags]

    def guesses(self, random: Random) -> Iterator[str]:
        """Distinct guesses, the likeliest first."""
        tried: set[str] = set()
        for guess in self._all_guesses(random):
            if guess not in tried:
                tried.add(guess)
                yield guess

    def _all_guesses(self, random: Random) -> Iterator[str]:
        examples = self.examples
        if examples:
            yield from (_vary(random.choice(examples), random) for _ in range(_CLOSE_GUESSES))
            yield from random.sample(examples, len(examples))
        yield from random.sample(_SMALL_TALK, len(_SMALL_TALK))
        words = list(dict.fromkeys(re.findall(r"[A-Za-z]{2,}|\d+", self._text)))
        yield from (f"[{word}]" for word in random.sample(words, len(words)))
        if examples:
            yield from (_vary(random.choice(examples), random, words) for _ in range(_WILD_GUESSES))
            yield from (_nudge(random.choice(examples[-8:]), random) for _ in range(_WILD_GUESSES))


def _vary(example: str, random: Random, words: list[str] | None = None) -> str:
    """Changes numbers and single letters. With `words`, it also takes a word such as `row` for a blank."""
    limit = random.choice((3, 6, 10, 16, 26) if words else (4, 10))
    blanks = random.choice((0, 0.5, 1)) if words else 0
    fillers = words if words and random.random() < 0.25 else [str(number) for number in range(limit)]

    def replace(match: re.Match[str]) -> str:
        part = match[0]
        if part in "+-*/":
            return random.choice("+-*/") if words and random.random() < 0.5 else part
        if part.isdigit():
            return str(random.randrange(max(limit, int(part) + 1)))
        if part.startswith("<") or random.random() < blanks:
            return random.choice(fillers)
        if len(part) == 1 and random.random() < 0.7:
            letter = random.choice(ascii_lowercase[:limit])
            return letter.upper() if part.isupper() else letter
        return part

    return _PART.sub(replace, example)


def _nudge(example: str, random: Random) -> str:
    """On a board, a legal move often names squares next to those of a recent one."""

    def replace(match: re.Match[str]) -> str:
        part, step = match[0], random.choice((-1, 0, 0, 1))
        if part.isdigit():
            return str(max(0, int(part) + step))
        return chr(ord(part) + step) if len(part) == 1 and part.isalpha() else part

    return _PART.sub(replace, example)
