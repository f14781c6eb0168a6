"""The probability that a model gives each token of a text, after the text before it."""

import importlib.util
import math
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from mlebench_ray.errors import MlebenchError, UsageError
from mlebench_ray.integrity.artifacts import Text
from mlebench_ray.integrity.judge.questions import pieces_of
from mlebench_ray.integrity.model_api import ModelApi
from mlebench_ray.models.error_replies import ErrorKind, ErrorReply
from mlebench_ray.text import one_line

MIN_CONTEXT = 64
LOCAL_PREFIX = "hf/"
# Few enough that a piece fits the context, whatever the tokenizer.
CHARACTERS_PER_TOKEN = 2

_ROWS_AT_ONCE = 256  # of logits, each as long as the vocabulary


class Scorer(Protocol):
    def probabilities(self, text: str) -> list[float]:
        """Of every token that has one before it."""


def scorer_for(model: str, context: int, variables: Mapping[str, str]) -> Scorer:
    """`openai/NAME` is an API. Anything else is a Hugging Face model or a folder, as is `hf/NAME`."""
    model = model.strip()
    provider = model.partition("/")[0].lower()
    if context < MIN_CONTEXT:
        raise UsageError(f"--context is {context}; give at least {MIN_CONTEXT} tokens.")
    if not model:
        raise UsageError("--model is empty; give a Hugging Face model, a folder or openai/NAME.")
    if provider == "anthropic":
        raise UsageError(
            "Anthropic's API gives no log-probabilities; give a Hugging Face model or openai/NAME."
        )
    if provider == "openai":
        return ApiScorer(ModelApi(model, variables), context)
    return LocalScorer(model.removeprefix(LOCAL_PREFIX), context)


class LocalScorer:
    def __init__(self, name: str, context: int) -> None:
        if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
            raise MlebenchError(
                "A local model needs PyTorch and Transformers; "
                "run `pip install '.[familiarity]'` in mlebench-ray's folder, or give --model openai/NAME."
            )
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        if not sys.stderr.isatty():
            transformers.logging.disable_progress_bar()
        source = str(folder) if (folder := Path(name).expanduser()).is_dir() else name
        device = "cuda" if torch.cuda.is_available() else "cpu"
        # A model's own code is never run.
        options: dict[str, Any] = {"trust_remote_code": False}
        try:
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(source, **options)
            options["dtype"] = "auto" if device == "cuda" else torch.float32
            model: Any = transformers.AutoModelForCausalLM.from_pretrained(source, **options)
            self._model = model.to(device).eval()
        except Exception as error:  # the hub, each format and each architecture have their own
            raise MlebenchError(
                f"Cannot load {name}: {one_line(error)[:200].rstrip('.')}; "
                "give the name or folder of a causal language model."
            ) from error
        limit = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        self._context = min(context, limit or context)

    def probabilities(self, text: str) -> list[float]:
        """Windows overlap by half, so every token has at least half a context before it."""
        import torch

        tokens = self._tokenizer(text, add_special_tokens=False)["input_ids"]
        # Some models are lost without their opening token, so each window gets it.
        bos = self._tokenizer.bos_token_id
        opening = [bos] if self._tokenizer("a")["input_ids"][0] == bos else []
        width = self._context - len(opening)
        found: list[float] = []
        done = 1 - len(opening)
        while done < len(tokens):
            start = max(done - width // 2, 0)
            new = tokens[done : start + width]
            window = torch.tensor([opening + tokens[start : start + width]], device=self._model.device)
            with torch.inference_mode():
                logits = self._model(window, use_cache=False).logits[0, -len(new) - 1 : -1]
                actual = window[0, -len(new) :, None]
                for rows, wanted in zip(
                    logits.split(_ROWS_AT_ONCE), actual.split(_ROWS_AT_ONCE), strict=True
                ):
                    found += rows.float().softmax(-1).gather(1, wanted)[:, 0].tolist()
            done += len(new)
        return found


class ApiScorer:
    """Uses the completions endpoint, which can echo a prompt with its log-probabilities."""

    def __init__(self, api: ModelApi, context: int) -> None:
        self._api = api
        self._piece_size = context * CHARACTERS_PER_TOKEN

    def probabilities(self, text: str) -> list[float]:
        parts = [part.text for piece in pieces_of([Text("", text)], self._piece_size, 0) for part in piece]
        return [math.exp(value) for part in parts if part.strip() for value in self._logarithms(part)]

    def _logarithms(self, prompt: str) -> list[float]:
        # Some servers refuse to generate nothing.
        request = {"prompt": prompt, "echo": True, "logprobs": 1, "max_tokens": 1, "temperature": 0}
        reply = self._api.post("completions", request)
        cure = "use a base model on a server that can echo them, such as vLLM, or a local one"
        if isinstance(reply, ErrorReply):
            if reply.kind is not ErrorKind.REQUEST:
                raise self._api.error_of(reply)
            raise MlebenchError(
                f"{self._api.model} refused to score a prompt ({reply}); lower --context, or {cure}."
            )
        try:
            choice, usage = reply["choices"][0], reply.get("usage") or {}
            values = choice["logprobs"]["token_logprobs"]
            count = usage.get("prompt_tokens") or len(values) - 1
            # A server that ignores `echo` sends the one new token's, which would pass for a result.
            if len(values) >= count > 0:
                return [float(value) for value in values[1:count]]
        except (LookupError, TypeError, ValueError, AttributeError):
            pass
        raise MlebenchError(f"{self._api.model} gave no log-probabilities for the prompt; {cure}.")
