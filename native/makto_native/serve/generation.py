"""One request's reply, token by token."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from llguidance import LLMatcher
from numpy.typing import NDArray


@dataclass
class Generation:
    prompt: list[int]
    max_tokens: int
    stop_tokens: list[int]
    temperature: float = 1
    top_p: float = 1
    random: np.random.Generator = field(default_factory=np.random.default_rng)
    grammar: LLMatcher | None = None
    reply: list[int] = field(default_factory=list)
    drawn: list[int] = field(default_factory=list)
    """The reply, and the stop token if one was sampled."""
    logprobs: list[float] = field(default_factory=list)
    """Of each drawn token, under the very distribution that it was drawn from."""
    finish_reason: Literal["stop", "length"] | None = None
    cached_tokens: int = 0

    def __post_init__(self) -> None:
        self._take_forced_tokens()

    def advance(self, logits: NDArray[np.float32]) -> None:
        token, logprob = self._sample(logits)
        self.drawn.append(token)
        self.logprobs.append(logprob)
        if token in self.stop_tokens:
            self.finish_reason = "stop"
            return
        self.reply.append(token)
        if self.grammar:
            self.grammar.consume_token(token)
        self._take_forced_tokens()

    def _take_forced_tokens(self) -> None:
        """Tokens that the grammar leaves no choice about need no pass of their own."""
        if self.grammar:
            forced = self.grammar.compute_ff_tokens()[: self.max_tokens - len(self.reply)]
            self.grammar.consume_tokens(forced)
            self.reply += forced
            self.drawn += forced
            self.logprobs += [0.0] * len(forced)
            if self.grammar.is_stopped():
                self.finish_reason = "stop"
                return
        if len(self.reply) >= self.max_tokens:
            self.finish_reason = "length"

    def _sample(self, logits: NDArray[np.float32]) -> tuple[int, float]:
        if self.grammar:
            allowed = np.flatnonzero(np.frombuffer(self.grammar.compute_logit_bias(), dtype=np.uint8))
        else:
            allowed = np.arange(len(logits))
        scores = logits[allowed].astype(np.float64)
        if self.temperature == 0:
            return int(allowed[scores.argmax()]), 0.0
        weights = np.exp((scores - scores.max()) / self.temperature)
        if self.top_p < 1:
            likeliest = np.argsort(-weights)
            kept = likeliest[: weights[likeliest].cumsum().searchsorted(self.top_p * weights.sum()) + 1]
            allowed, weights = allowed[kept], weights[kept]
        cumulative = weights.cumsum()
        place = cumulative.searchsorted(self.random.random() * cumulative[-1], side="right")
        return int(allowed[place]), float(np.log(weights[place] / cumulative[-1]))
