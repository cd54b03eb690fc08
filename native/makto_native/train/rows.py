"""Reading a file of rows: checked, tokenised, and every row left out counted with its reason."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from jinja2 import TemplateError

from .chat import ChatEncoder
from .events import TrainingError
from .tree import Ints, Sequence

COLUMNS = ("row_id", "group", "prompt", "completion", "label", "copies")
SOURCE = "source"  # An optional column: the file and line of a row that a user wrote.
REJECTED = "rejected"  # Only pairs need this column. Their chosen reply is in "completion".
EQUAL_REPLIES = "with the same tokens in both replies"
_ROWS_TOKENISED_AT_ONCE = 512


@dataclass(frozen=True)
class Row:
    sequence: Sequence
    group: str
    label: bool | None = None
    copies: int = 1
    rejected: Sequence | None = None
    """In a pair, the worse reply to the same prompt."""

    @property
    def sequences(self) -> list[Sequence]:
        return [self.sequence, self.rejected] if self.rejected else [self.sequence]


@dataclass(frozen=True)
class Dataset:
    rows: list[Row]
    dropped: Counter[str]
    too_long: list[str] = field(default_factory=list)
    """The sources of the users' own rows that were left out."""
    without_reasoning: int = 0
    """How many rows from games lose their reasoning, because thinking is switched off."""

    @property
    def given(self) -> int:
        return len(self.rows) + self.dropped.total()

    def sample(self, count: int | None, seed: int) -> "Dataset":
        if count is None or count >= len(self.rows):
            return self
        chosen = np.sort(np.random.default_rng(seed).choice(len(self.rows), count, replace=False))
        left_out = Counter({f"outside the seeded sample of {count}": len(self.rows) - count})
        return replace(self, rows=[self.rows[index] for index in chosen], dropped=self.dropped + left_out)

    def set_aside(self, share: float, seed: int) -> tuple["Dataset", "Dataset"]:
        """The rest, and the rows of a share of the groups."""
        groups = sorted({row.group for row in self.rows})
        if len(groups) < 2:
            raise TrainingError(
                "Choosing a checkpoint sets whole games aside, and these rows are all of one. "
                "Give more, or leave out keep_best and patience."
            )
        count = max(1, round(share * len(groups)))
        chosen = {groups[index] for index in np.random.default_rng(seed).permutation(len(groups))[:count]}
        aside = [row for row in self.rows if row.group in chosen]
        rest = [row for row in self.rows if row.group not in chosen]
        left_out = Counter({"set aside for validation": len(aside)})
        return replace(self, rows=rest, dropped=self.dropped + left_out), Dataset(aside, Counter())


def read_dataset(
    path: Path, encoder: ChatEncoder, max_length: int, labelled: bool, paired: bool = False
) -> Dataset:
    reply_columns = ("completion", REJECTED) if paired else ("completion",)
    rows, dropped, too_long, without_reasoning = [], Counter[str](), [], 0
    for records in _read_records(path, labelled, reply_columns):
        prompts = _encode_prompts(records, encoder)
        replies = [encoder.replies([record[name] for record in records]) for name in reply_columns]
        for record, prompt, *own in zip(records, prompts, *replies, strict=True):
            sequence, *rejected = (Sequence(prompt, reply) for reply in own)
            loses_reasoning = any(encoder.format.drops_reasoning(record[name]) for name in reply_columns)
            if source := record.get(SOURCE):
                _require_nothing_omitted(record, encoder, loses_reasoning)
            if len(prompt) + max(map(len, own)) > max_length:
                dropped[f"longer than {max_length} tokens"] += 1
                too_long += [source] if source else []
            elif paired and np.array_equal(*own):  # As when they differ only in reasoning that is left out.
                dropped[EQUAL_REPLIES] += 1
            else:
                without_reasoning += loses_reasoning
                rows.append(Row(sequence, record["group"], record["label"], record["copies"], *rejected))
    return Dataset(rows, dropped, list(dict.fromkeys(too_long)), without_reasoning)


def _require_nothing_omitted(record: dict[str, Any], encoder: ChatEncoder, loses_reasoning: bool) -> None:
    """Refuses a user's row if part of it would be silently left out."""
    if loses_reasoning:
        raise TrainingError(
            f"{record[SOURCE]}: the reply has reasoning (<think> or reasoning_content), but thinking is "
            "switched off, so the model has no place to write it. Set enable_thinking: true in "
            "sampling.extra_body.chat_template_kwargs, or remove the reasoning."
        )
    roles = tuple(message["role"] for message in record["prompt"])
    if (index := encoder.omitted_message(roles)) is not None:
        raise TrainingError(
            f"{record[SOURCE]}: the model's chat template leaves out message {index + 1}, the "
            f"{roles[index]}'s. Move its text into another message."
        )


def read_table(path: Path, columns: tuple[str, ...]) -> pa.Table:
    try:
        table = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
    except (OSError, pa.ArrowInvalid) as error:
        raise TrainingError(f"Cannot read {path} as an Arrow IPC file: {error}") from error
    if missing := [name for name in columns if name not in table.column_names]:
        raise TrainingError(f"{path} has no column {missing[0]}. Rows need: {', '.join(columns)}.")
    return table


def _read_records(
    path: Path, labelled: bool, reply_columns: tuple[str, ...]
) -> Iterator[list[dict[str, Any]]]:
    required = tuple(dict.fromkeys(COLUMNS + reply_columns))
    table = read_table(path, required)
    columns = [name for name in (*required, SOURCE) if name in table.column_names]
    for start in range(0, len(table), _ROWS_TOKENISED_AT_ONCE):
        records = table.slice(start, _ROWS_TOKENISED_AT_ONCE).select(columns).to_pylist()
        for number, record in enumerate(records, start + 1):
            if fault := _problem(record, labelled, reply_columns):
                raise TrainingError(f"{path}, row {number} ({record['row_id']}): {fault}.")
        yield records


def _problem(record: dict[str, Any], labelled: bool, reply_columns: tuple[str, ...]) -> str | None:
    prompt, copies = record["prompt"], record["copies"]
    if not (isinstance(prompt, list) and prompt and all(map(_is_message, prompt))):
        return "prompt must be one or more messages, each with a role and a content"
    for name in ("group", *reply_columns):
        if not isinstance(record[name], str):
            return f"{name} must be text, not {record[name]!r}"
    if labelled and not isinstance(record["label"], bool):
        return f"label must be the boolean true or false, not {record['label']!r}"
    if not isinstance(copies, int) or copies < 1:
        return f"copies must be a whole number, 1 or more, not {copies!r}"
    return None


def _is_message(message: object) -> bool:
    return isinstance(message, dict) and all(isinstance(message.get(key), str) for key in ("role", "content"))


def _encode_prompts(records: list[dict[str, Any]], encoder: ChatEncoder) -> list[Ints]:
    try:
        return encoder.prompts([record["prompt"] for record in records])
    except TemplateError as error:
        if len(records) > 1:  # One at a time, to name the row.
            return [_encode_prompts([record], encoder)[0] for record in records]
        where = records[0].get(SOURCE) or f"The dataset's row {records[0]['row_id']}"
        raise TrainingError(f"{where}: the model's chat template refuses this prompt: {error}") from error
