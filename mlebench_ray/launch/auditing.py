"""Does an audit's batches in this process or on Ray, whichever suits."""

import contextlib

from mlebench_ray.integrity.audit import Audit
from mlebench_ray.integrity.batches import Spread, in_this_process

ATTEMPTS_WORTH_RAY = 500


def spread_for(audit: Audit, address: str | None) -> contextlib.AbstractContextManager[Spread]:
    if address is None and len(audit.rows) < ATTEMPTS_WORTH_RAY:
        return contextlib.nullcontext(in_this_process)
    from mlebench_ray.cluster.auditing import on_ray

    return on_ray(audit.folder.store, address)
