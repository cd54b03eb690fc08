"""Makes a small model with random weights, and a tokenizer learnt from the rows that it will train on."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import torch
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

CONTEXT = 4096
END = "<|end|>"
ROLES = ["<|system|>", "<|user|>", "<|assistant|>"]
CHAT_TEMPLATE = (
    "{% for message in messages %}<|{{ message.role }}|>{{ message.content }}"
    "{% if message.role == 'assistant' %}<|end|>{% endif %}{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)
# A seat is always a token of its own, while the stock phrase between two seats can become a single token.
PIECES = Regex(r"\d|\n|[^\d\n]+")


@dataclass(frozen=True)
class Sizes:
    layers: int
    width: int
    heads: int
    feed_forward: int
    vocabulary: int
    seed: int


def texts_in(rows: Path) -> Iterator[str]:
    table = pa.ipc.open_file(pa.memory_map(str(rows))).read_all()
    for batch in table.to_batches():
        yield from batch["prompt"].flatten().field("content").to_pylist()
        yield from batch["completion"].to_pylist()


def learn_tokenizer(texts: Iterator[str], vocabulary: int) -> PreTrainedTokenizerFast:
    tokenizer = Tokenizer(models.BPE())
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Split(PIECES, "isolated"), to_bytes])
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=vocabulary,
        special_tokens=[END, *ROLES],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token=END, chat_template=CHAT_TEMPLATE)


def create_model(texts: Iterator[str], sizes: Sizes, folder: Path) -> None:
    tokenizer = learn_tokenizer(texts, sizes.vocabulary)
    torch.manual_seed(sizes.seed)
    # Llama, because AutoTokenizer would reload a Qwen2 checkpoint's tokenizer with Qwen's own splitting.
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        num_hidden_layers=sizes.layers,
        hidden_size=sizes.width,
        num_attention_heads=sizes.heads,
        intermediate_size=sizes.feed_forward,
        max_position_embeddings=CONTEXT,
        tie_word_embeddings=True,
        # The usual 0.02 suits widths in the thousands, and leaves a narrow model slow to start learning.
        initializer_range=0.8 * sizes.width**-0.5,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
    )
    LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
