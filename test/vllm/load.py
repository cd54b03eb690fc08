"""Takes command lines of `vllm serve` as far as a worker gets without a GPU, and says what came of each."""

import json
import sys
import traceback
from pathlib import Path

from worker import Worker  # isort: skip

from vllm.engine.arg_utils import AsyncEngineArgs
from vllm.entrypoints.cli.serve import ServeSubcommand
from vllm.lora.request import LoRARequest
from vllm.model_executor.layers.linear import LinearBase
from vllm.utils.argparse_utils import FlexibleArgumentParser


def load(argv):
    parser, command = FlexibleArgumentParser(), ServeSubcommand()
    command.subparser_init(parser.add_subparsers(dest="subparser"))
    arguments = parser.parse_args(argv)
    command.validate(arguments)
    arguments.model = arguments.model_tag
    config = AsyncEngineArgs.from_cli_args(arguments).create_engine_config()
    worker = Worker(config)
    for adapter in arguments.lora_modules or []:
        worker.load_adapter(LoRARequest(adapter.name, 1, adapter.path))
    return {
        "dtype": str(config.model_config.dtype),
        "rounded": sorted(
            {
                type(each.quant_method).__name__
                for each in worker.model.modules()
                if isinstance(each, LinearBase)
            }
            - {"UnquantizedLinearMethod"}
        ),
        "adapters": len(arguments.lora_modules or []),
        "caches_prefixes": config.cache_config.enable_prefix_caching,
        "stop_tokens": config.model_config.try_get_generation_config().get("eos_token_id"),
        "sampling_defaults": config.model_config.get_diff_sampling_param(),
    }


def outcome(argv):
    try:
        return load(argv)
    except Exception:
        return {"error": traceback.format_exc()}


command_lines, report = json.loads(sys.argv[1]), Path(sys.argv[2])
report.write_text(json.dumps({name: outcome(argv) for name, argv in command_lines.items()}))
