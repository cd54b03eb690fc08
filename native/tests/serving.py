import asyncio
from contextlib import asynccontextmanager

from aiohttp.test_utils import TestClient, TestServer

from makto_native.serve.api import create_app
from makto_native.serve.chat import Chat
from makto_native.serve.model import Model
from makto_native.serve.versions import Versions


@asynccontextmanager
async def serving(folder, enable_lora=False):
    """A client of the real server, whose model is called tiny. Its engines end with the event loop."""
    model = Model(str(folder), "float32")
    app = create_app(Chat(str(folder), model), Versions("tiny", model, asyncio), enable_lora)
    async with TestClient(TestServer(app)) as client:
        yield client
