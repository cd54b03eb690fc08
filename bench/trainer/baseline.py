"""One epoch of TRL's KTOTrainer, with the settings that suit it best."""

import logging
import sys
from copy import deepcopy
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any

import datasets
import numpy as np
import torch
from peft import LoraConfig
from transformers import (
    AttentionInterface,
    PreTrainedConfig,
    PreTrainedModel,
    PrinterCallback,
    TrainerCallback,
)
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from trl import KTOConfig, KTOTrainer

from makto_native.train.cluster import Cluster

from .measure import Result, now, pass_flops, peak_memory, reset_memory
from .trl_setting import TrlSetting
from .workload import MakeModel, Workload

datasets.disable_caching()  # or a second run would find its reference already computed
datasets.disable_progress_bars()
for library in ("transformers", "trl"):
    logging.getLogger(library).setLevel(logging.ERROR)
# Under a name of its own, attention is given no padding mask. Padding on the right needs none, and without
# one PyTorch runs its causal flash kernels, as a FlashAttention package would.
AttentionInterface.register("causal", sdpa_attention_forward)


class _TimedTrainer(KTOTrainer):
    """Times the reference pass and the steps, but not tokenising or setting up."""

    seconds = reference_seconds = 0.0

    def _precompute_ref_logps(self, *args: Any) -> Any:
        self.reference_seconds -= now()
        dataset = super()._precompute_ref_logps(*args)
        self.reference_seconds += now()
        return dataset


class _Stopwatch(TrainerCallback):
    def __init__(self, trainer: _TimedTrainer) -> None:
        self._trainer = trainer

    def on_train_begin(self, *_: Any, **__: Any) -> None:
        self._trainer.seconds -= now()

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self._trainer.seconds += now()


def make_trl_trainer(
    model: PreTrainedModel, workload: Workload, setting: TrlSetting, cluster: Cluster, folder: str
) -> _TimedTrainer:
    """A trainer that takes the rows in the order given."""
    model.config._attn_implementation = setting.attention
    lora = workload.settings.lora
    config = KTOConfig(
        output_dir=folder,
        num_train_epochs=1,
        per_device_train_batch_size=setting.batch,
        gradient_accumulation_steps=workload.settings.batch_size // setting.batch,
        max_length=None,
        pad_to_multiple_of=setting.padding,
        gradient_checkpointing=bool(setting.checkpointing),
        precompute_ref_log_probs=bool(setting.precompute) or workload.epochs > 1,
        use_liger_kernel=bool(setting.liger),
        bf16=cluster.dtype == torch.bfloat16,
        use_cpu=cluster.device.type == "cpu",
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    rows = [
        {
            "prompt": record["prompt"],
            "completion": [{"role": "assistant", "content": record["completion"]}],
            "label": record["label"],
        }
        for record in workload.records
    ]
    # TRL shuffles once by its seed, so the rows go in shuffled the other way.
    shuffled = datasets.Dataset.from_dict({"row": range(len(rows))}).shuffle(seed=config.seed)["row"]
    trainer = _TimedTrainer(
        model=model,
        ref_model=None if lora else deepcopy(model),
        args=config,
        train_dataset=datasets.Dataset.from_list([rows[index] for index in np.argsort(list(shuffled))]),
        processing_class=workload.tokenizer,
        peft_config=LoraConfig(r=lora.rank, lora_alpha=int(lora.alpha), target_modules="all-linear")
        if lora
        else None,
    )
    taken: Any = trainer.train_dataset
    assert list(taken["prompt_ids"]) == [row.sequence.prompt.tolist() for row in workload.rows]
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(_Stopwatch(trainer))
    return trainer


def in_best_order(workload: Workload) -> Workload:
    """Our steps, with the rows of each sorted by length, so that TRL's batches need little padding."""
    lengths = [len(row.sequence) for row in workload.rows]
    return workload.select(
        [row for step in workload.steps() for row in sorted(step, key=lengths.__getitem__)]
    )


def every_shape(workload: Workload, setting: TrlSetting) -> Workload:
    """A batch of each padded length that the workload holds, to warm up on."""
    batches = {}
    for start in range(0, len(workload.rows), setting.batch):
        rows = range(start, min(start + setting.batch, len(workload.rows)))
        batches[-(-max(len(workload.rows[row].sequence) for row in rows) // setting.padding)] = rows
    return workload.select([row for rows in batches.values() for row in rows])


def run_trl(make_model: MakeModel, workload: Workload, cluster: Cluster, setting: TrlSetting) -> Result:
    reset_memory(cluster.device)
    with TemporaryDirectory() as folder:
        model = make_model(cluster.device, cluster.dtype)
        trainer = make_trl_trainer(model, workload, setting, cluster, folder)
        trainer.train()
    seconds = trainer.reference_seconds / workload.epochs + trainer.seconds
    return Result(len(workload.rows), seconds, _flops(model.config, workload), peak_memory(cluster.device))


def _flops(config: PreTrainedConfig, workload: Workload) -> float:
    total = 0.0
    for row in workload.rows:
        depths, full = list(range(len(row.sequence))), workload.settings.lora is None
        forward, backward = pass_flops(config, depths, depths, len(row.sequence.reply), full)
        # The row and its mismatch, under the policy and the reference.
        total += (2 + 2 / workload.epochs) * forward + backward
    return total


def _fastest_setting(
    make_model: MakeModel, workload: Workload, cluster: Cluster, settings: list[TrlSetting]
) -> TrlSetting:
    """Tries each on the longest rows, which show whether it fits."""
    if len(settings) == 1:
        return settings[0]
    longest = sorted(range(len(workload.rows)), key=lambda row: len(workload.rows[row].sequence))[-8:]
    sample, rates = workload.select(longest), {}
    for setting in settings:
        try:
            run_trl(make_model, sample, cluster, setting)
            rates[setting] = run_trl(make_model, sample, cluster, setting).rows_per_second
            print(f"TRL with {setting}: {rates[setting]:.2f} rows/s on the longest rows", file=sys.stderr)
        except torch.OutOfMemoryError:
            print(f"TRL with {setting}: out of memory", file=sys.stderr)
    if not rates:
        sys.exit("TRL ran out of memory with every setting. Choose a smaller --size, or pass --alone.")
    return max(rates, key=rates.__getitem__)


def spread_by_length(workload: Workload, count: int, batch: int) -> Workload:
    """Batches of neighbours in length, from the middle of equal shares of the rows."""
    by_length = np.argsort([len(row.sequence) for row in workload.rows])
    shares = np.array_split(by_length, max(1, count // batch))
    return workload.select([row for share in shares for row in share[(len(share) - batch) // 2 :][:batch]])


def measure_trl(
    cluster: Cluster, make_model: MakeModel, workload: Workload, settings: list[TrlSetting], rows: int | None
) -> tuple[TrlSetting, Result]:
    """A row costs TRL the same whatever rows come with it, so `rows` of them can stand for all."""
    ordered = in_best_order(workload)
    setting = _fastest_setting(make_model, ordered, cluster, settings)
    if cluster.device.type == "cuda":
        run_trl(make_model, every_shape(ordered, setting), cluster, setting)
    if rows is None or rows >= len(workload.rows):
        return setting, run_trl(make_model, ordered, cluster, setting)
    sample = spread_by_length(workload, rows, setting.batch)
    result = run_trl(make_model, sample, cluster, setting)
    # A sample's rows are a little longer or shorter than the rest, so its time is scaled by the arithmetic.
    work = _flops(make_model(torch.device("cpu"), cluster.dtype).config, workload) / len(workload.rows)
    scale = work * result.rows / result.flops
    return setting, replace(result, seconds=result.seconds * scale, flops=result.flops * scale)
