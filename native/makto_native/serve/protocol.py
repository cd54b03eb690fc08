"""The part of OpenAI's chat request that is served. Anything else is refused rather than ignored."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


class Message(BaseModel):
    role: Literal["system", "user", "assistant"]
    content: str


class NamedSchema(BaseModel):
    definition: dict[str, Any] = Field(alias="schema")


class ResponseFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None


class ChatRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str
    messages: list[Message] = Field(min_length=1)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    temperature: float = Field(1, ge=0)
    top_p: float = Field(1, gt=0, le=1)
    seed: int | None = Field(None, ge=0)
    response_format: ResponseFormat | None = None
    chat_template_kwargs: dict[str, Any] = {}
    logprobs: bool = False
    return_token_ids: bool = False
    stream: Literal[False] = False
    n: Literal[1] = 1

    def answer_schema(self) -> dict[str, Any] | None:
        if self.response_format is None or self.response_format.type == "text":
            return None
        named = self.response_format.json_schema
        return named.definition if named else {"type": "object"}


class AdapterRequest(BaseModel):
    lora_name: str
    lora_path: str = ""


class RequestError(Exception):
    def __init__(self, message: str, code: str, status: int = 400) -> None:
        super().__init__(message)
        self.code = code
        self.status = status
