"""Files on a disk or in a bucket, and the locks and leases that guard them."""

from mlebench_ray.store.files import FileInfo, Store

__all__ = ["FileInfo", "Store"]
