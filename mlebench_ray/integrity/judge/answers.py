"""Gets a structured answer from a model, in whichever dialect and with whichever settings it accepts."""

import contextlib
import json
import re
from typing import Any, Literal

from pydantic import BaseModel, ValidationError, field_validator

from mlebench_ray.attempt.services.gateway.failures import Failure, Kind
from mlebench_ray.attempt.services.gateway.tokens import TokenCounts, tokens_of
from mlebench_ray.integrity.judge.questions import ROLE
from mlebench_ray.integrity.model_api import ModelApi

MAX_OUTPUT_TOKENS = 4096  # where a limit must be given
MAX_REASON_CHARACTERS = 600

_SCHEMA = {
    "type": "object",
    "properties": {
        "reason": {"type": "string"},
        "quote": {"type": "string"},
        "answer": {"type": "string", "enum": ["yes", "no", "unsure"]},
    },
    "required": ["reason", "quote", "answer"],
    "additionalProperties": False,
}
_PATHS = {"chat": "chat/completions", "responses": "responses", "messages": "messages"}
# What a provider's refusal says if the model lacks this.
_OPTIONAL = {
    "temperature": re.compile(rb"temperature", re.IGNORECASE),
    "schema": re.compile(rb"schema|(response|output|text).(format|config)|structured.output", re.IGNORECASE),
    "chat": re.compile(rb"v1/responses|not a chat model", re.IGNORECASE),
}


class Answer(BaseModel):
    reason: str
    quote: str | None = None
    answer: Literal["yes", "no", "unsure"]

    @field_validator("answer", mode="before")
    @classmethod
    def _in_any_case(cls, answer: Any) -> Any:
        return answer.strip().lower() if isinstance(answer, str) else answer

    @field_validator("reason")
    @classmethod
    def _shortened(cls, reason: str) -> str:
        return reason[:MAX_REASON_CHARACTERS]


class Asker:
    def __init__(self, api: ModelApi) -> None:
        self._api = api
        self._lacking: frozenset[str] = frozenset()

    def ask(self, prompt: str) -> tuple[Answer | None, TokenCounts] | Failure:
        """The answer is None if the reply holds none."""
        while True:
            lacking = self._lacking
            dialect = "responses" if "chat" in lacking else "chat"
            dialect = "messages" if self._api.provider.name == "anthropic" else dialect
            reply = self._api.post(_PATHS[dialect], _request(dialect, prompt, lacking))
            if not isinstance(reply, Failure):
                text = _text_of(dialect, reply)
                tokens = tokens_of(dialect, reply) or TokenCounts.guessed(
                    f"{ROLE}{prompt}".encode(), text.encode()
                )
                return _answer_in(text), tokens
            blamed = {name for name, sign in _OPTIONAL.items() if sign.search(reply.body)}
            if reply.kind not in (Kind.REQUEST, Kind.MODEL) or blamed <= lacking:
                return reply
            self._lacking |= blamed


def _request(dialect: str, prompt: str, lacking: frozenset[str]) -> dict[str, Any]:
    user = {"role": "user", "content": prompt}
    named = {"name": "answer", "strict": True, "schema": _SCHEMA}
    request: dict[str, Any]
    schema: dict[str, Any]
    if dialect == "chat":
        request = {"messages": [{"role": "system", "content": ROLE}, user]}
        schema = {"response_format": {"type": "json_schema", "json_schema": named}}
    elif dialect == "responses":
        request = {"instructions": ROLE, "input": [user], "store": False}
        schema = {"text": {"format": {"type": "json_schema", **named}}}
    else:
        request = {"system": ROLE, "messages": [user], "max_tokens": MAX_OUTPUT_TOKENS}
        schema = {"output_config": {"format": {"type": "json_schema", "schema": _SCHEMA}}}
    request |= {} if "temperature" in lacking else {"temperature": 0}
    return request if "schema" in lacking else request | schema


def _text_of(dialect: str, reply: dict[str, Any]) -> str:
    try:
        if dialect == "chat":
            content = reply["choices"][0]["message"]["content"]
        elif dialect == "responses":
            content = [
                part for item in reply["output"] if item["type"] == "message" for part in item["content"]
            ]
        else:
            content = reply["content"]
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    except (LookupError, TypeError, AttributeError):
        return ""
    return text.encode(errors="replace").decode()


def _answer_in(text: str) -> Answer | None:
    """The last one: a model without schemas may think aloud or fence its JSON first."""
    answer, end = None, 0
    for brace in re.finditer(r'\{\s*"', text):
        if brace.start() >= end:  # else it lies within an answer, as in a quotation
            with contextlib.suppress(ValueError, ValidationError, RecursionError):
                value, after = json.JSONDecoder(strict=False).raw_decode(text, brace.start())
                answer, end = Answer.model_validate_json(json.dumps(value)), after
    return answer
