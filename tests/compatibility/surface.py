"""Lists the public interface, a fact on each line. `python -m tests.compatibility.surface` prints it."""

import inspect

import typer

import mlebench_ray
from mlebench_ray.cli.main import build_app
from mlebench_ray.grading.report import GradingReport
from mlebench_ray.plan.spec import SweepSpec
from mlebench_ray.results.findings import Finding
from mlebench_ray.results.rows import AttemptRow, SnapshotRow, schema_of


def commands():
    for name, command in typer.main.get_command(build_app()).commands.items():
        yield f"command {name}"
        operands = [each for each in command.params if each.param_type_name == "argument"]
        for place, operand in enumerate(operands):
            yield f"command {name}: operand {place}" + (" required" if operand.required else "")
        for option in (each for each in command.params if each not in operands):
            traits = {"switch": option.is_flag, "repeats": option.multiple, "required": option.required}
            for flag in option.opts:
                yield " ".join([f"command {name}: {flag}", *(trait for trait in traits if traits[trait])])


def parameters(name, function):
    yield f"python {name}"
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        where = f" at {place}" if each.kind == each.POSITIONAL_OR_KEYWORD else ""
        default = "" if each.default is each.empty else f" = {each.default!r}"
        yield from [f"python {name}: {each.name}{where}{default}"] * (each.name != "self")


def python_names():
    for name in mlebench_ray.__all__:
        thing = getattr(mlebench_ray, name)
        yield from parameters(name, thing) if inspect.isfunction(thing) else [f"python {name}"]
    for name, method in inspect.getmembers(mlebench_ray.Sweep, inspect.isfunction):
        if not name.startswith("_"):
            yield from parameters(f"Sweep.{name}", method)


def fields():
    yield from (f"spec {name}" for name in SweepSpec.model_fields)
    yield from (f"grading report {name}" for name in GradingReport.model_fields)
    for table, row in {"attempts": AttemptRow, "snapshots": SnapshotRow, "audit": Finding}.items():
        yield from (f"{table} {field.name}: {field.type}" for field in schema_of(row))


def surface():
    return sorted([*commands(), *python_names(), *fields()])


if __name__ == "__main__":
    print("\n".join(surface()))
