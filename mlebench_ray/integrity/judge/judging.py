"""Puts the questions to a model, piece by piece, within a budget, and keeps every answer."""

import contextlib
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from pydantic import ValidationError

from mlebench_ray.errors import MlebenchError
from mlebench_ray.integrity.artifacts import Artifacts
from mlebench_ray.integrity.batches import Batch
from mlebench_ray.integrity.judge.answers import Answer, Asker
from mlebench_ray.integrity.judge.questions import QUESTIONS, ROLE, Prompt, Question, prompts_for
from mlebench_ray.integrity.model_api import ModelApi
from mlebench_ray.integrity.verdicts import CheckResult, not_checked, nothing_found
from mlebench_ray.models.dialects.base import BYTES_PER_TOKEN, TokenCounts
from mlebench_ray.models.error_replies import ErrorKind, ErrorReply
from mlebench_ray.models.prices import Price, find_pricing
from mlebench_ray.results.findings import Evidence, Passage
from mlebench_ray.store import Store

ANSWERS = "audit-answers"  # within the sweep's folder
EXPECTED_OUTPUT_TOKENS = 300


@dataclass
class CallTotals:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None  # None if the price is not known


def tokens_by_prompt(batch: Batch, model: str, piece_size: int) -> dict[str, int]:
    """A guess at the input of each call about these attempts, by the key of its answer."""
    return {
        prompt.key(model): len(f"{ROLE}{prompt.text}".encode()) // BYTES_PER_TOKEN
        for artifacts in batch.artifacts()
        for question in QUESTIONS
        for prompt in prompts_for(question, artifacts, piece_size)
    }


class Judge:
    """Safe to use from several threads."""

    def __init__(
        self, api: ModelApi, store: Store, prices: Iterable[Price], piece_size: int, max_cost_usd: float
    ) -> None:
        self.model = api.model
        self.piece_size = piece_size
        self.pricing = find_pricing(api.model, api.provider, prices)
        self.spent = CallTotals(cost_usd=0.0 if self.pricing else None)
        self.failure: MlebenchError | None = None  # once it is set, only kept answers are used
        self._api = api
        self._asker = Asker(api)
        self._answers = store / ANSWERS
        self._max_cost_usd = max_cost_usd
        self._counting = threading.Lock()
        self._asking: dict[str, threading.Lock] = {}

    def estimate(self, prompts: Mapping[str, int]) -> tuple[CallTotals, int]:
        """What the calls would take, and how many more are answered already."""
        kept = {name.removesuffix(".json") for name in self._answers.list()}
        bill = CallTotals(cost_usd=0.0 if self.pricing else None)
        for key in prompts.keys() - kept:
            self._add(bill, TokenCounts(prompts[key], EXPECTED_OUTPUT_TOKENS))
        return bill, len(prompts) - bill.calls

    def check(self, question: Question, artifacts: Artifacts) -> CheckResult:
        """One yes flags the attempt. It is clear only if every piece got a no."""
        gaps = list(question.reading(artifacts).gaps)
        if not (prompts := prompts_for(question, artifacts, self.piece_size)):
            return not_checked(gaps[0] if gaps else f"The attempt saved no {question.reads}.")
        reasons, evidence = [], []
        for prompt in prompts:
            answer = self._answer(prompt)
            if isinstance(answer, str):
                gaps.insert(0, answer)
            elif answer.answer == "unsure":
                gaps.append(f"{self.model} is unsure: {answer.reason}")
            elif answer.answer == "yes":
                reasons.append(answer.reason)
                unquoted = Passage(
                    source=f"{self.model}, with no quotation that is in the text", text=answer.reason
                )
                evidence.append(Evidence(found=prompt.locate(answer.quote or "") or unquoted))
        if reasons:
            summary = f"{self.model} says yes for {len(reasons)} of {len(prompts)} pieces: {reasons[0]}"
            return CheckResult("flagged", summary, evidence=evidence)
        return nothing_found(f"{self.model} says no for {len(prompts)} of {len(prompts)} pieces.", gaps)

    def _answer(self, prompt: Prompt) -> Answer | str:
        """Or why there is none."""
        key = prompt.key(self.model)
        # Two attempts with the same text pay for it once.
        with self._asking.setdefault(key, threading.Lock()):
            with contextlib.suppress(FileNotFoundError, ValidationError):
                return Answer.model_validate_json(self._answers.read(f"{key}.json"))
            if isinstance(answer := self._ask(prompt), Answer):
                self._answers.write(f"{key}.json", answer.model_dump_json().encode())
            return answer

    def _ask(self, prompt: Prompt) -> Answer | str:
        if not self.failure and (self.spent.cost_usd or 0) >= self._max_cost_usd:
            self.failure = MlebenchError(
                f"The calls have reached the --max-cost of ${self._max_cost_usd:g}; run this again to go on."
            )
        if self.failure:
            return str(self.failure)
        if isinstance(reply := self._asker.ask(prompt.text), ErrorReply):
            if reply.kind is ErrorKind.REQUEST:
                return f"{self.model} refused a piece ({reply}); if it is too long, lower --piece-size."
            self.failure = self._api.error_of(reply)
            return str(self.failure)
        with self._counting:
            self._add(self.spent, reply[1])
        return reply[0] or f"{self.model} gave no answer in the form asked for; run this again, or change it."

    def _add(self, bill: CallTotals, tokens: TokenCounts) -> None:
        bill.calls += 1
        bill.input_tokens += tokens.input
        bill.output_tokens += tokens.output
        if self.pricing:
            bill.cost_usd = (bill.cost_usd or 0) + self.pricing(tokens)
