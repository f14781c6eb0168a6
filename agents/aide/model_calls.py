"""Fits AIDE's calls to the gateway, and to models that came after it."""

import os
import re
from collections.abc import Callable
from typing import Any

import anthropic
import openai
from aide import backend
from aide.backend import backend_anthropic, backend_openai

ANTHROPIC_MAX_TOKENS = 16_000  # AIDE's 4,096 would have to hold the model's thinking too
REPLY_PATIENCE_S = 3600  # the gateway may be waiting out a rate limit

_send_with_retries = backend_openai.backoff_create
_without_temperature: set[str] = set()
_without_system_role: set[str] = set()


def route_through_gateway() -> None:
    """AIDE guesses the provider from a model's name, and has OpenAI's address built in."""
    declared = [f"{os.environ['MODEL_PROVIDER']}/{os.environ['MODEL']}", *os.environ["AUX_MODELS"].split(",")]
    providers = {model.partition("/")[2]: model.partition("/")[0] for model in declared}
    backend.determine_provider = lambda name: providers.get(name, "openai")
    backend_openai.OPENAI_BASE_URL = os.environ["OPENAI_BASE_URL"]
    backend_openai.backoff_create = _ask_openai
    backend_anthropic.backoff_create = _ask_anthropic


def _ask_openai(create: Callable, retried: tuple, **request: Any) -> Any:
    return _ask(create, retried, request)


def _ask_anthropic(create: Callable, retried: tuple, **request: Any) -> Any:
    message = _ask(create, retried, request | {"max_tokens": ANTHROPIC_MAX_TOKENS})
    # AIDE takes exactly one block.
    calls = [block for block in message.content if block.type == "tool_use"]
    text = "".join(block.text for block in message.content if block.type == "text")
    message.content = calls[:1] or [anthropic.types.TextBlock(type="text", text=text)]
    return message


def _ask(create: Callable, retried: tuple, request: dict[str, Any]) -> Any:
    """Some models refuse a temperature, and some a prompt that is all system message. Each says so once."""
    model = request["model"]
    while True:
        try:
            return _send_with_retries(create, retried, **_adapted(request), timeout=REPLY_PATIENCE_S)
        except (openai.BadRequestError, anthropic.BadRequestError) as refusal:
            if "temperature" in str(refusal) and model not in _without_temperature:
                _without_temperature.add(model)
            elif re.search(r"\b(system|user)\b", str(refusal), re.I) and model not in _without_system_role:
                _without_system_role.add(model)
            else:
                raise


def _adapted(request: dict[str, Any]) -> dict[str, Any]:
    request = dict(request)
    temperature = request.pop("temperature", None)
    if temperature is not None and request["model"] not in _without_temperature:
        request["extra_body"] = {"temperature": temperature}  # Anthropic's client has no such argument
    if request["model"] in _without_system_role:
        key = "input" if "input" in request else "messages"
        request[key] = [message | {"role": "user"} for message in request[key]]
    return request
