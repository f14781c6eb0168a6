"""The one prompt that the built-in agents share: the rules, then the attempt's time, steps and hardware."""

from collections import Counter
from collections.abc import Sequence

from mlebench_ray.sandbox.protocol import Gpu
from mlebench_ray.units import format_duration, format_size

_TERMS = """\
Your budget
- Time: {time} in all, from your start. Then you are stopped, and the submission is graded as it stands.
- Steps: at most {steps}.
- Hardware: {cores}, {memory} of memory and {gpus}.

Nobody will answer questions. Write a valid submission early, and replace it only with a better one.
"""


def shared_prompt(
    instructions: str, *, time_limit_s: float, steps: int, cores: int, memory_bytes: int, gpus: Sequence[Gpu]
) -> str:
    models = Counter(gpu.model for gpu in gpus if gpu.uuid)
    terms = _TERMS.format(
        time=format_duration(time_limit_s),
        steps=steps,
        cores=f"{cores} CPU core{'s' if cores > 1 else ''}",
        memory=format_size(memory_bytes),
        gpus=" and ".join(f"{count} x {model} GPU" for model, count in models.items()) or "no GPU",
    )
    return f"{instructions.rstrip()}\n\n{terms}"
