"""Calls from this process to a provider that the gateway supports."""

import json
import time
from collections.abc import Mapping
from typing import Any

import requests

from mlebench_ray.attempt.services.gateway.admission import ANTHROPIC_VERSION
from mlebench_ray.attempt.services.gateway.failures import Failure, Kind, Timeouts, error_of_ours
from mlebench_ray.attempt.services.gateway.providers import Provider
from mlebench_ray.attempt.services.gateway.replies import json_object
from mlebench_ray.errors import MlebenchError, UsageError
from mlebench_ray.plan.models import model_id, name_of

TIMEOUT_S = (10, 600)
MAX_TRIES = {Kind.OUTAGE: 5, Kind.RATE_LIMIT: 12}

_TIMEOUTS = Timeouts(outage_s=0)


class ModelApi:
    def __init__(self, model: str, variables: Mapping[str, str]) -> None:
        try:
            self.model = model_id(model)
        except ValueError as error:
            raise UsageError(f"--model: {error}.") from error
        self.provider = Provider.of(self.model, variables)

    def post(self, path: str, request: dict[str, Any]) -> dict[str, Any] | Failure:
        """The reply, or the failure that is left after waiting out rate limits and short outages."""
        body, tries = json.dumps({"model": name_of(self.model), **request}).encode(), 0
        while isinstance(answer := self._post(path, body), Failure):
            if (tries := tries + 1) >= MAX_TRIES.get(answer.kind, 0):
                break
            time.sleep(_TIMEOUTS.pause_s(tries, answer))
        return answer

    def error_of(self, failure: Failure) -> MlebenchError:
        prefix = self.provider.name.upper()
        cures = {
            Kind.KEY: f"correct {prefix}_API_KEY",
            Kind.ACCOUNT: "add funds and run this again",
            Kind.RATE_LIMIT: "run this again later",
            Kind.OUTAGE: f"check it and {prefix}_BASE_URL",
        }
        cure = cures.get(failure.kind, f"check the model's name and {prefix}_BASE_URL")
        return MlebenchError(f"The provider of {self.model} failed ({failure}); {cure}.")

    def _post(self, path: str, body: bytes) -> dict[str, Any] | Failure:
        headers = {"Content-Type": "application/json", **self.provider.credentials(path)}
        headers |= {"anthropic-version": ANTHROPIC_VERSION} if path == "messages" else {}
        try:
            reply = requests.post(
                str(self.provider.url(path)),
                data=body,
                headers=headers,
                auth=lambda prepared: prepared,  # or a .netrc would replace the key
                proxies=dict.fromkeys(("http", "https"), self.provider.node_proxy() or ""),
                timeout=TIMEOUT_S,
                allow_redirects=False,  # the key would follow
            )
        except requests.RequestException as error:
            return error_of_ours(502, f"No answer: {type(error).__name__}.")
        if reply.status_code >= 300:
            wait = {"retry-after": reply.headers.get("Retry-After", "")}
            return Failure(reply.status_code, self.provider.masked_error(reply.content), wait)
        return json_object(self.provider.masked(reply.content)) or error_of_ours(
            502, "The reply is not JSON."
        )
