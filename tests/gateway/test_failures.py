"""Whose fault a failed call is. A fault of ours earns another try, so no agent may cause one."""

import socket
import threading
import time

import anthropic
import httpx2
import openai
import pytest

from mlebench_ray.attempt.services.gateway.upstream import Timeouts
from mlebench_ray.errors import InfraFault, SweepFault
from mlebench_ray.models.error_replies import ErrorReply
from mlebench_ray.models.providers import Provider
from tests.attempt.helpers import eventually
from tests.gateway.helpers import DIALECTS, bench
from tests.gateway.provider import KEY, Failure, Reply


def is_probe(call):
    return call.text == "Say OK."


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("status", [429, 500, 529])
def test_a_passing_failure_is_hidden_from_the_agent(dialect, status):
    with bench([Failure(status), Failure(status), "Hello."]) as b:
        assert "".join(b.stream(dialect)) == "Hello."
    assert (b.spend.input_tokens, b.gateway.fault, len(b.transcript)) == (100, None, 1)
    assert "were sent again 2 times" in b.gateway.notes()[0]


def test_pauses_grow_and_honour_retry_after_within_reason():
    timeouts = Timeouts.within(24 * 3600)
    pauses = [timeouts.pause_s(failures, ErrorReply(429, b"")) for failures in (1, 3, 5, 5000)]
    assert pauses == sorted(pauses) and pauses[-1] <= 30
    told = [
        timeouts.pause_s(1, ErrorReply(429, b"", {"retry-after": text})) for text in ("7", "9999", "Friday")
    ]
    assert told[:2] == [7, 60] and told[2] <= 0.5


def test_an_outage_that_ends_in_time_costs_only_the_wait():
    with bench(["One.", *[Failure(503)] * 10, "Two."]) as b:
        assert [b.ask(), b.ask()] == ["One.", "Two."]
    assert b.gateway.fault is None
    assert [line.get("probe", False) for line in b.transcript] == [False, True, False]


@pytest.mark.parametrize("status", [503, 429, 404])
def test_a_long_outage_is_our_fault_and_worth_another_try(status):
    with bench(["One.", Failure(status)], timeouts={"outage_s": 0.1, "rate_limit_s": 0.1}) as b:
        b.ask()
        assert b.post().status_code == 503
    assert type(b.gateway.fault) is InfraFault
    assert f"The provider of openai/main is unavailable ({status} Scripted failure)" in str(b.gateway.fault)


def test_a_provider_that_is_not_there_is_our_fault():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with bench(variables={"OPENAI_BASE_URL": f"http://127.0.0.1:{closed.getsockname()[1]}/v1"}) as b:
            assert b.post().status_code == 503
    assert type(b.gateway.fault) is InfraFault and "OPENAI_BASE_URL" in str(b.gateway.fault)
    assert b.spend.input_tokens == 0


def test_a_provider_that_never_answers_is_our_fault_and_may_have_charged():
    released = threading.Event()
    with bench(
        lambda call: released.wait(2) and "Late.", timeouts={"last_calls_s": 0.1, "probe_s": 0.1}
    ) as b:
        with pytest.raises(httpx2.ReadTimeout):
            b.post(timeout=0.2)
        eventually(lambda: b.provider.calls)
    released.set()
    assert type(b.gateway.fault) is InfraFault
    assert (b.spend.input_tokens, b.transcript[0]["status"]) == (None, None)


@pytest.mark.parametrize(
    ("dialect", "failure", "cure"),
    [
        ("chat", Failure(401), "correct OPENAI_API_KEY"),
        ("messages", Failure(401), "correct ANTHROPIC_API_KEY"),
        ("chat", Failure(400, "API key not valid."), "correct OPENAI_API_KEY"),
        ("chat", Failure(429, "You exceeded your quota.", "insufficient_quota"), "add funds"),
        ("messages", Failure(400, "Your credit balance is too low."), "add funds"),
        ("responses", Failure(404, "No such model.", "model_not_found"), "check the name"),
    ],
)
def test_what_every_attempt_would_meet_stops_the_sweep(dialect, failure, cure):
    with bench([failure]) as b, pytest.raises((openai.APIStatusError, anthropic.APIStatusError)):
        b.ask(dialect)
    assert isinstance(b.gateway.fault, SweepFault) and cure in str(b.gateway.fault)
    assert len(b.provider.calls) <= 3


@pytest.mark.parametrize(
    "failure",
    [
        Failure(400, "The context is too long."),
        Failure(400, "Unknown parameter: 'insufficient_quota'."),
        Failure(401),
        Failure(403, "The prompt was flagged."),
        Failure(404, "No such previous response."),
        Failure(429, "Request too large for this model."),
        Failure(429),
        Failure(500),
    ],
    ids=lambda failure: f"{failure.status} {failure.message}",
)
def test_an_error_that_only_the_agents_request_meets_is_the_agents(failure):
    with bench(lambda call: "OK." if is_probe(call) else failure, timeouts={"rate_limit_s": 0.05}) as b:
        reply = b.post()
    assert (reply.status_code, reply.json()["error"]["message"]) == (failure.status, failure.message)
    assert b.gateway.fault is None
    assert any(note.startswith("Calls that the provider refused or failed: 1") for note in b.gateway.notes())


@pytest.mark.parametrize(("afterwards", "is_ours"), [(Failure(503), True), ("OK.", False)])
def test_an_agent_that_ends_on_a_broken_stream_has_the_provider_checked(afterwards, is_ours):
    with bench([Reply("onetwo", break_off=True), afterwards]) as b, pytest.raises(httpx2.TransportError):
        b.post(stream=True)
    assert is_probe(b.provider.calls[-1])
    assert bool(b.gateway.fault) == is_ours


@pytest.mark.parametrize(
    ("script", "ran_out", "is_ours"),
    [
        (["One.", Failure(503)], True, False),
        (["One.", Failure(503)], False, True),
        ([Failure(503)], True, True),
    ],
)
def test_a_short_outage_at_the_time_limit_does_not_void_a_full_run(script, ran_out, is_ours):
    with bench(script, timeouts={"first_outage_s": 20}) as b:
        if len(script) > 1:
            b.ask()
        with pytest.raises(httpx2.ReadTimeout):
            b.post(timeout=0.1)
        eventually(lambda: b.gateway.notes())
        b.gateway.agent_ran_out = ran_out
    assert bool(b.gateway.fault) == is_ours


def test_an_agent_that_gave_up_long_before_its_time_limit_is_not_excused():
    with bench(["One.", Reply("onetwo", break_off=True), Failure(503)], timeouts={"outage_s": 0.1}) as b:
        b.ask()
        with pytest.raises(httpx2.TransportError):
            b.post(stream=True)
        time.sleep(0.3)
        b.gateway.agent_ran_out = True
    assert type(b.gateway.fault) is InfraFault


def test_a_cancelled_attempt_does_not_wait_for_its_last_call():
    with bench([Reply("onetwo", hold=threading.Event())], timeouts={"last_calls_s": 3600}) as b:
        pieces = b.stream()
        next(pieces)
        b.stop.set()
    assert (b.gateway.fault, b.spend.input_tokens) == (None, None)


def test_the_key_follows_no_redirect():
    with bench() as elsewhere:
        moved = Failure(307, headers={"Location": f"{elsewhere.provider.url}/v1/chat/completions"})
        with bench([moved]) as b:
            assert "location" not in b.post().headers
    assert elsewhere.provider.requests == []
    assert "OPENAI_BASE_URL" in str(b.gateway.fault)


def test_a_key_that_an_error_quotes_is_masked():
    failure = Failure(400, f"Bad: {KEY}, sk-real-****seen.", headers={"x-request-id": KEY})
    with bench([failure]) as b:
        reply = b.post()
    assert reply.json()["error"]["message"] == "Bad: [redacted], [redacted]."
    assert reply.headers["x-request-id"] == "[redacted]"
    assert "sk-real" not in str([b.transcript, b.gateway.notes()])
    assert KEY not in repr(Provider.of("openai/main", b.provider.environment))


@pytest.mark.parametrize("failure", [Failure(401), Failure(429, "No funds.", "insufficient_quota")])
def test_a_key_that_has_worked_is_waited_for_before_the_sweep_stops(failure):
    with bench(["One.", *[failure] * 5, "Two."]) as b:
        assert [b.ask(), b.ask()] == ["One.", "Two."]
    assert b.gateway.fault is None
    with bench(["One.", failure], timeouts={"outage_s": 0.1}) as b:
        b.ask()
        assert b.post().status_code == 503
    assert isinstance(b.gateway.fault, SweepFault)


@pytest.mark.parametrize(
    ("reply", "fault"), [(b"<html>Welcome</html>", SweepFault), (Failure(200, "Overloaded."), InfraFault)]
)
def test_a_failure_with_status_200_is_not_the_agents(reply, fault):
    with bench([reply]) as b:
        b.post()
    assert type(b.gateway.fault) is fault and "OPENAI_BASE_URL" in str(b.gateway.fault)
    assert b.transcript[0]["complete"] is False


@pytest.mark.parametrize("apis", [[], ["responses"]])
def test_a_server_that_lacks_an_api_is_at_fault_only_if_the_agent_declares_it(apis):
    with bench(lambda call: "OK." if call.dialect == "chat" else Failure(404), apis=apis) as b:
        assert b.post(path="responses").status_code == (503 if apis else 404)
    assert ("does not serve it by the responses API" in str(b.gateway.fault)) == bool(apis)
