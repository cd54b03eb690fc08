"""One epoch of TRL's KTOTrainer, with the settings that suit it best."""

import logging
import sys
from dataclasses import dataclass, fields
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import Any

import datasets
import numpy as np
import torch
from peft import LoraConfig
from transformers import AttentionInterface, PreTrainedModel, PrinterCallback, TrainerCallback
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from trl import KTOConfig, KTOTrainer

from makto_native.train.cluster import Cluster

from .measure import Result, now, pass_flops, peak_memory, reset_memory
from .workload import LORA, SETTINGS, Workload, make_config, make_model, make_tokenizer

datasets.disable_caching()  # or a second run would find its reference already computed
datasets.disable_progress_bars()
for library in ("transformers", "trl"):
    logging.getLogger(library).setLevel(logging.ERROR)
# Under a name of its own, attention is given no padding mask. Padding on the right needs none, and without
# one PyTorch runs its causal flash kernels, as a FlashAttention package would.
AttentionInterface.register("causal", sdpa_attention_forward)


@dataclass(frozen=True)
class TrlSetting:
    batch: int = 2
    padding: int = 128
    checkpointing: int = 0
    precompute: int = 0
    liger: int = 0
    attention: str = "sdpa"

    @staticmethod
    def parse(text: str) -> "TrlSetting":
        """From the likes of `batch=4,checkpointing=1`."""
        pairs = (pair.split("=") for pair in text.split(","))
        given: dict[str, Any] = {name: int(value) if value.isdigit() else value for name, value in pairs}
        return TrlSetting(**given)

    def __str__(self) -> str:
        return ",".join(f"{field.name}={getattr(self, field.name)}" for field in fields(self))


class _TimedTrainer(KTOTrainer):
    """Times the reference pass and the steps, but not tokenising or setting up."""

    seconds = 0.0

    def _precompute_ref_logps(self, *args: Any) -> Any:
        self.seconds -= now()
        dataset = super()._precompute_ref_logps(*args)
        self.seconds += now()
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
    config = KTOConfig(
        output_dir=folder,
        num_train_epochs=1,
        per_device_train_batch_size=setting.batch,
        gradient_accumulation_steps=SETTINGS.batch_size // setting.batch,
        max_length=None,
        pad_to_multiple_of=setting.padding,
        gradient_checkpointing=bool(setting.checkpointing),
        precompute_ref_log_probs=bool(setting.precompute),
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
        args=config,
        train_dataset=datasets.Dataset.from_list([rows[index] for index in np.argsort(list(shuffled))]),
        processing_class=make_tokenizer(),
        peft_config=LoraConfig(r=LORA.rank, lora_alpha=int(LORA.alpha), target_modules="all-linear"),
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


def run_trl(size: str, workload: Workload, cluster: Cluster, setting: TrlSetting) -> Result:
    reset_memory(cluster.device)
    with TemporaryDirectory() as folder:
        model = make_model(size, cluster.device, cluster.dtype)
        trainer = make_trl_trainer(model, workload, setting, cluster, folder)
        trainer.train()
    flops = 0
    for row in workload.rows:
        depths = list(range(len(row.sequence)))
        forward, backward = pass_flops(make_config(size), depths, depths, len(row.sequence.reply))
        flops += 4 * forward + backward  # the row and its mismatch, under the policy and the reference
    return Result(len(workload.rows), trainer.seconds, flops, peak_memory(cluster.device))


def settings_to_try(device: torch.device) -> list[TrlSetting]:
    if device.type == "cpu":
        return [TrlSetting(batch=2, padding=1, attention="causal")]  # the least padding that TRL allows
    # As installed, then at its best. Liger goes last, since it patches transformers for good.
    liger = int(find_spec("liger_kernel") is not None)
    return [
        TrlSetting(checkpointing=1, precompute=1),
        TrlSetting(),
        *(
            TrlSetting(batch=batch, checkpointing=checkpointing, liger=liger, attention="causal")
            for batch, checkpointing in ((2, 0), (4, 0), (4, 1))
        ),
    ]


def _fastest_setting(
    size: str, workload: Workload, cluster: Cluster, settings: list[TrlSetting]
) -> TrlSetting:
    """Tries each on the longest rows, which show whether it fits."""
    if len(settings) == 1:
        return settings[0]
    longest = sorted(range(len(workload.rows)), key=lambda row: len(workload.rows[row].sequence))[-8:]
    sample, rates = workload.select(longest), {}
    for setting in settings:
        try:
            run_trl(size, sample, cluster, setting)
            rates[setting] = run_trl(size, sample, cluster, setting).rows_per_second
            print(f"TRL with {setting}: {rates[setting]:.2f} rows/s on the longest rows", file=sys.stderr)
        except torch.OutOfMemoryError:
            print(f"TRL with {setting}: out of memory", file=sys.stderr)
    if not rates:
        sys.exit("TRL ran out of memory with every setting. Choose a smaller --size, or pass --alone.")
    return max(rates, key=rates.__getitem__)


def measure_trl(
    size: str, workload: Workload, cluster: Cluster, settings: list[TrlSetting]
) -> tuple[TrlSetting, Result]:
    ordered = in_best_order(workload)
    setting = _fastest_setting(size, ordered, cluster, settings)
    warm_up = every_shape(ordered, setting) if cluster.device.type == "cuda" else ordered.select([0, 1])
    run_trl(size, warm_up, cluster, setting)
    return setting, run_trl(size, ordered, cluster, setting)
