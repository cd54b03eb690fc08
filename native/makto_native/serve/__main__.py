"""Serves a checkpoint on the CPU. The arguments are those of `vllm serve`."""

import argparse
import asyncio
import gc
import sys

import torch
from aiohttp import web

from .api import create_app
from .chat import Chat
from .model import PackedModel, UnsupportedModelError
from .versions import Versions

# Below this size, handing work to another thread costs more than doing it.
ONE_THREAD_PARAMETERS = 5_000_000


async def serve(folder: str, served_model_name: str, host: str, port: int, enable_lora: bool) -> None:
    model = PackedModel(folder)
    if model.parameters < ONE_THREAD_PARAMETERS:
        torch.set_num_threads(1)
    chat = Chat(folder, model)
    # The collector would otherwise walk all of PyTorch and transformers again and again.
    gc.freeze()
    async with asyncio.TaskGroup() as engines:
        app = create_app(chat, Versions(served_model_name, model, engines), enable_lora)
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
        await runner.setup()
        await web.TCPSite(runner, host, port, backlog=4096).start()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--served-model-name", required=True)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--enable-lora", action="store_true", help="load new weights on request")
    try:
        asyncio.run(serve(**vars(parser.parse_args())))
    except UnsupportedModelError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
