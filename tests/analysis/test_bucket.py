import json

import pytest

from mlebench_ray.analysis.load.loading import load_results
from mlebench_ray.analysis.render.export import export
from mlebench_ray.analysis.render.report_files import save_html
from mlebench_ray.store import Store
from tests.analysis.helpers import GOLD, POOR, add_artifacts, add_attempts
from tests.s3 import bucket, s3  # noqa: F401

pytestmark = pytest.mark.cluster


def test_a_sweep_in_a_bucket_is_reported_and_exported_to_it(bucket):  # noqa: F811
    run = add_attempts(f"{bucket}/run", {"a": [GOLD, POOR, POOR, POOR]})
    add_artifacts(
        run, "a", 0, {"logs/agent.log": b"a short log", "code/fit.py": b"fit()", "code/empty.py": b""}
    )
    add_artifacts(run, "a", 1, {"logs/agent.log": b"its start" + b"." * 50_000 + b"its end"})
    add_artifacts(run, "a", 2, {"logs/agent.log": b""})
    results = load_results([run])
    save_html(results, f"{bucket}/report.html")
    page = Store(bucket).read("report.html").decode()
    assert [text in page for text in ("a short log", "fit()", "its end", "its start")] == [True] * 3 + [False]
    export(results, f"{bucket}/entry")
    assert json.loads(Store(bucket).read("entry/grading_report_seed_0.json"))["total_gold_medals"] == 1
