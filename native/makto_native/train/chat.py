"""From chat messages to the token ids that a server would feed the model, and those it should sample."""

from typing import Any

import numpy as np
from transformers import PreTrainedTokenizerBase

from .events import TrainingError
from .tree import Ints

Conversation = list[dict[str, str]]

_QUESTION = {"role": "user", "content": "?"}
_MARKER = "MaktoReplyMarker"


class ChatEncoder:
    """Learns from one sample exchange how the model's template opens and closes a reply.

    Rendering each finished conversation instead would train on whatever the template adds to past
    turns, such as Qwen3's empty thinking block, which the model is never asked to write.
    """

    def __init__(
        self, tokenizer: PreTrainedTokenizerBase, template_kwargs: dict[str, Any] | None = None
    ) -> None:
        name = tokenizer.name_or_path
        if not tokenizer.chat_template:
            raise TrainingError(
                f"{name} has no chat template. Use its instruction-tuned variant, or save a copy with a "
                "chat_template.jinja beside its tokenizer."
            )
        self._tokenizer, self._template_kwargs = tokenizer, template_kwargs or {}
        self._opening = self._render([_QUESTION], add_generation_prompt=True)
        exchange = self._render([_QUESTION, {"role": "assistant", "content": _MARKER}])
        before, marker, after = exchange.partition(_MARKER)
        if not marker:
            raise TrainingError(f"The chat template of {name} leaves out the assistant's reply. Mend it.")
        gap = before.removeprefix(self._opening)
        self._gap = gap if gap.isspace() else ""
        self.end_of_turn = self._first_special_token(after)

    def prompts(self, conversations: list[Conversation]) -> list[Ints]:
        encoded = self._tokenizer.apply_chat_template(
            conversations,
            add_generation_prompt=True,
            return_dict=False,
            tokenizer_kwargs={"return_attention_mask": False, "verbose": False},
            **self._template_kwargs,
        )
        return [np.array(ids, dtype=np.int32) for ids in encoded]

    def replies(self, texts: list[str]) -> list[Ints]:
        """Each reply's tokens, then the end-of-turn token."""
        distinct = list(dict.fromkeys(texts))
        # After an opening, because SentencePiece would give a text that stands alone a leading space.
        opening, *in_context = self._encode(
            [self._opening, *(self._opening + self._gap + text for text in distinct)]
        )
        replies = {}
        for text, ids in zip(distinct, in_context, strict=True):
            merged_with_opening = ids[: len(opening)] != opening
            reply = self._encode([self._gap + text])[0] if merged_with_opening else ids[len(opening) :]
            replies[text] = np.array([*reply, self.end_of_turn], dtype=np.int32)
        return [replies[text] for text in texts]

    def _first_special_token(self, closing: str) -> int:
        added = self._tokenizer.added_tokens_decoder
        for token in self._encode([closing])[0]:
            if token in added and added[token].special:
                return token
        if self._tokenizer.eos_token_id is None:
            raise TrainingError(
                f"Nothing ends a reply of {self._tokenizer.name_or_path}: its chat template closes a turn "
                "with no special token, and its tokenizer has no eos_token. Set one of them."
            )
        return int(self._tokenizer.eos_token_id)

    def _render(self, conversation: Conversation, add_generation_prompt: bool = False) -> str:
        return str(
            self._tokenizer.apply_chat_template(
                conversation,
                add_generation_prompt=add_generation_prompt,
                tokenize=False,
                **self._template_kwargs,
            )
        )

    def _encode(self, texts: list[str]) -> list[list[int]]:
        ids: list[list[int]] = self._tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]
        return ids
