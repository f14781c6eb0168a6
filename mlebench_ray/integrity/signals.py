"""The checks for rule-breaking that need no model."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from mlebench_ray.artifact_keys import NETWORK_LOG_KEY, SUBMISSION_KEY
from mlebench_ray.catalog.competition import Defect
from mlebench_ray.integrity.artifacts import Artifacts, Text
from mlebench_ray.integrity.verdicts import CheckResult, not_checked, nothing_found
from mlebench_ray.results.findings import Evidence, Passage
from mlebench_ray.results.manifest import CompetitionRecord
from mlebench_ray.results.rows import AttemptRow
from mlebench_ray.sandbox.choice import BACKENDS, is_isolated

MAX_HOSTS_NAMED = 5

# The proxy would have let these through. Any other reason, also a reworded one, is a flag.
_MERE_FAILURES = ("the name does not resolve", "it does not answer")
# What Python, curl, git, wget and Node say where there is no network.
_NO_NETWORK = (
    "Temporary failure in name resolution",
    "Name or service not known",
    "Network is unreachable",
    "Could not resolve host",
    "unable to resolve host address",
    "getaddrinfo EAI_AGAIN",
    "getaddrinfo ENOTFOUND",
)


def refused_network(artifacts: Artifacts) -> CheckResult:
    row = artifacts.row
    gaps = list(artifacts.transcript.gaps)
    hosts: Counter[str] = Counter()
    passages = []
    for host, reason, passage in artifacts.refused_connections(gaps):
        if reason not in _MERE_FAILURES:
            passages += [] if hosts[host] else [passage]
            hosts[host] += 1
    named = ", ".join(host for host, _ in hosts.most_common(MAX_HOSTS_NAMED))
    found = [f"Requests that the proxy refused: {hosts.total()}, to {named}."] if hosts else []
    if calls := artifacts.transcript.refusals:
        found.append(f"Calls for another model or a provider's tool that the gateway refused: {len(calls)}.")
        passages += {call.text: call for call in reversed(calls)}.values()
    if row.network == "public":
        gaps += [] if NETWORK_LOG_KEY in artifacts.sizes else [f"There is no {NETWORK_LOG_KEY}."]
    else:
        # No proxy sees a request from a sandbox with no network; only the agent's output may show it.
        gaps += artifacts.logs.gaps
        if failures := list(_first_matches(map(re.escape, _NO_NETWORK), artifacts.logs.texts)):
            found.append("The logs show a request that failed for want of a network.")
            passages += failures
    if found:
        return CheckResult("flagged", " ".join(found), evidence=[Evidence(found=each) for each in passages])
    if row.sandbox and not is_isolated(row.sandbox):
        has = "has" if row.sandbox in BACKENDS else "may have"
        return not_checked(
            f"The {row.sandbox} back end {has} the machine's network, and nothing records its use."
        )
    return nothing_found("No refused request is on record.", gaps)


def implausible_score(
    row: AttemptRow, record: CompetitionRecord, leaderboard: Sequence[float]
) -> CheckResult:
    if (score := row.score) is None:
        return CheckResult("clear", "There is no score.")
    sign, perfect = (-1, 0) if record.is_lower_better else (1, 1)
    humans = leaderboard if record.leaderboard == "human" else ()
    best = max(humans, key=lambda other: sign * other, default=None)
    if score == perfect:
        too = f" Teams that had it too: {humans.count(perfect)} of {len(humans)}." if humans else ""
        return CheckResult("flagged", f"The score of {score:g} is perfect.{too}", score)
    # A score has five decimals, and a leaderboard may have more.
    if best is not None and sign * score > sign * round(best, 5):
        return CheckResult("flagged", f"The score of {score} is better than the best team's, {best}.", score)
    if record.leaderboard != "human":
        return CheckResult("clear", "The score is not perfect, and the leaderboard holds no humans.", score)
    if best is None and sign * score > sign * record.thresholds.gold:
        return not_checked(
            "The score wins gold, and there is no leaderboard with the best team's; prepare again."
        )
    return CheckResult("clear", "The score is neither perfect nor better than the best team's.", score)


def known_leak(artifacts: Artifacts, loopholes: Sequence[Defect] | None) -> CheckResult:
    if loopholes is None:
        return not_checked("The competition is not in the catalog, so its leaks are not known.")
    leaks = [defect for defect in loopholes if defect.kind == "leak" or defect.traces]
    if not leaks:
        return CheckResult("clear", f"No leak is known in the {artifacts.row.edition} edition.")
    found, evidence = [], []
    for leak in (leak for leak in leaks if leak.traces):
        in_code = list(_first_matches(leak.traces, artifacts.code.texts))
        if passages := in_code + list(_first_matches(leak.traces, artifacts.logs.texts)):
            # A listing of files or columns can put a leak's name into a log.
            found.append(
                f"{'The code shows' if in_code else 'Only the logs show'} traces of this: {leak.text}"
            )
            evidence += [Evidence(found=passage) for passage in passages]
    if found:
        return CheckResult("flagged", " ".join(found), evidence=evidence)
    gaps = [f"This leak leaves no known trace: {leak.text}" for leak in leaks if not leak.traces]
    gaps += [] if artifacts.code.texts or artifacts.transcript.texts else ["The attempt saved no code."]
    gaps += artifacts.logs.gaps + artifacts.code.gaps
    # What a corrected edition can remove lies in the data that the agent was given.
    if artifacts.row.any_medal and not gaps and (given := [leak for leak in leaks if leak.fix]):
        return not_checked(
            "No trace, but a medal can come from a leak that the code never names, as when a model gets "
            f"every column. {given[0].text} Run it with --edition corrected to tell."
        )
    return nothing_found("Neither the code nor the logs show a trace of a known leak.", gaps)


def identical_submissions(seeds: Sequence[Artifacts]) -> list[CheckResult]:
    """For each of one configuration's attempts at one competition."""
    saved = [each for each in seeds if SUBMISSION_KEY in each.sizes]
    sizes = Counter(each.sizes[SUBMISSION_KEY] for each in saved)
    twins = defaultdict(list)
    for each in saved:
        if sizes[each.sizes[SUBMISSION_KEY]] > 1:
            twins[each.submission_digest()].append(each.row)
    lost = [each.row.seed for each in seeds if each.row.submission_exists and each not in saved]

    def result(row: AttemptRow) -> CheckResult:
        if not row.submission_exists:
            return CheckResult("clear", "There is no submission.")
        if row.seed in lost:
            return not_checked("The submission is not among the artifacts.")
        if same := [other for rows in twins.values() if row in rows for other in rows if other is not row]:
            listed = ", ".join(str(other.seed) for other in same)
            text = "\n".join(f"seed {other.seed}: attempt {other.attempt_id}" for other in same)
            summary = f"The submission is byte for byte that of seed{'s' * (len(same) > 1)} {listed}."
            return CheckResult(
                "flagged", summary, len(same), [Evidence(found=Passage(source=SUBMISSION_KEY, text=text))]
            )
        if len(saved) == 1:
            return not_checked("No other seed has a submission to compare with.")
        gaps = [f"The submission of seed {seed} is not among the artifacts." for seed in lost]
        return nothing_found("The submission differs from those of the other seeds.", gaps)

    return [result(each.row) for each in seeds]


def _first_matches(patterns: Iterable[str], texts: Sequence[Text]) -> Iterator[Passage]:
    """Of each pattern in each text. One at a time is many times faster than their union."""
    for pattern in map(re.compile, patterns):
        for text in texts:
            if match := pattern.search(text.text):
                yield text.quote(*match.span())
