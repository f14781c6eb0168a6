"""`--cluster`: the same command, run on the cluster's head."""

from mlebench_ray.cli.remote.forwarding import doctor, forwarded_login, on_sweep, prepare, sweep

__all__ = ["doctor", "forwarded_login", "on_sweep", "prepare", "sweep"]
