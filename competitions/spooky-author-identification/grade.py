"""Corrected: rows are rescaled and clipped as the description says."""

from mlebench_ray.grading.corrections import rescaled_log_loss
from mlebench_ray.grading.table import Pairs


def log_loss_of_shares(pairs: Pairs) -> float:
    return rescaled_log_loss(pairs, clip=1e-15)
