"""From Ray's GPU ids to device nodes, and the proof that the sandbox can use them."""

import contextlib
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pynvml

from mlebench_ray.errors import NodeFault
from mlebench_ray.sandbox.protocol import Gpu, Sandbox
from mlebench_ray.text import one_line

_NVIDIA_VENDOR = "0x10de"
_DISPLAY_CLASS = "0x03"
_CURE = "check `nvidia-smi` on that machine"

_LIST_CUDA_DEVICES = """
import ctypes, sys, uuid
cuda = ctypes.CDLL("libcuda.so.1")
def call(name, *arguments):
    if code := getattr(cuda, name)(*arguments):
        sys.exit(f"{name} gave CUDA error {code}")
count, device, raw = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(16)
call("cuInit", 0)
call("cuDeviceGetCount", ctypes.byref(count))
for index in range(count.value):
    call("cuDeviceGet", ctypes.byref(device), index)
    call("cuDeviceGetUuid", raw, device)
    print(f"GPU-{uuid.UUID(bytes=raw.raw)}")
"""


def find_gpus(ids: Sequence[str], nvml: Any = pynvml, root: Path = Path("/")) -> list[Gpu]:
    """Ray's ids are NVML's indexes or UUIDs. Neither is the number of the device node."""
    if not ids:
        return []
    try:
        nvml.nvmlInit()
    except pynvml.NVMLError as error:
        if _has_nvidia_card(root):
            raise NodeFault(f"The NVIDIA driver does not answer ({error}); {_CURE}.") from error
        return [Gpu(gpu_id) for gpu_id in ids]
    try:
        if not nvml.nvmlDeviceGetCount() and _has_nvidia_card(root):
            raise NodeFault(f"The NVIDIA driver finds none of this machine's GPUs; {_CURE}.")
        return [_find_gpu(gpu_id, nvml, root / "dev") for gpu_id in ids]
    except (pynvml.NVMLError, UnicodeError) as error:
        raise NodeFault(f"GPU {', '.join(ids)} does not answer ({error}); {_CURE}.") from error
    finally:
        with contextlib.suppress(pynvml.NVMLError):
            nvml.nvmlShutdown()


def verify_gpus(sandbox: Sandbox, gpus: Sequence[Gpu]) -> None:
    """Raise unless CUDA, inside the sandbox, sees exactly the real GPUs that were reserved."""
    expected = sorted(gpu.uuid for gpu in gpus if gpu.uuid)
    if not expected:
        return
    code, output = sandbox.check([sandbox.view.python, "-I", "-S", "-c", _LIST_CUDA_DEVICES])
    seen = sorted(line for line in output.splitlines() if line.startswith("GPU-"))
    if code or seen != expected:
        cause = output.strip().rpartition("\n")[2] if code else f"CUDA sees {', '.join(seen) or 'none'}"
        raise NodeFault(f"{', '.join(expected)} is unusable inside the sandbox ({one_line(cause)}); {_CURE}.")


def _find_gpu(gpu_id: str, nvml: Any, dev: Path) -> Gpu:
    count = nvml.nvmlDeviceGetCount()
    if gpu_id.isdecimal():
        if int(gpu_id) >= max(count, present := len(list(dev.glob("nvidia[0-9]*")))):
            return Gpu(gpu_id)
        if int(gpu_id) >= count:
            raise NodeFault(
                f"The NVIDIA driver finds only {count} of this machine's {present} GPUs; {_CURE}."
            )
        handle = nvml.nvmlDeviceGetHandleByIndex(int(gpu_id))
    else:
        handle = _handle_by_uuid(gpu_id, count, nvml)
    if not (dev / "nvidia-uvm").exists() and (modprobe := shutil.which("nvidia-modprobe")):
        # CUDA makes this node on first use, which it has no right to do inside.
        subprocess.run([modprobe, "-u", "-c=0"], capture_output=True, check=False)
    nodes = [dev / f"nvidia{nvml.nvmlDeviceGetMinorNumber(handle)}", dev / "nvidiactl", dev / "nvidia-uvm"]
    for node in nodes:
        if not node.exists():
            raise NodeFault(f"{node} is missing, so GPU {gpu_id} is unusable; {_CURE}.")
    nodes += dev.glob("nvidia-uvm-tools")
    return Gpu(gpu_id, nvml.nvmlDeviceGetUUID(handle), nvml.nvmlDeviceGetName(handle), tuple(nodes))


def _handle_by_uuid(prefix: str, count: int, nvml: Any) -> Any:
    """CUDA accepts any unique start of a UUID, so Ray may pass one on."""
    matches = []
    for index in range(count):
        with contextlib.suppress(pynvml.NVMLError):  # another attempt's GPU may be broken
            handle = nvml.nvmlDeviceGetHandleByIndex(index)
            if nvml.nvmlDeviceGetUUID(handle).startswith(prefix):
                matches.append(handle)
    if len(matches) != 1:
        raise NodeFault(f"{prefix} names no single whole GPU here (MIG slices are not supported); {_CURE}.")
    return matches[0]


def _has_nvidia_card(root: Path) -> bool:
    return any(
        (device / "vendor").read_text().strip() == _NVIDIA_VENDOR
        and (device / "class").read_text().startswith(_DISPLAY_CLASS)
        for device in root.glob("sys/bus/pci/devices/*")
    )
