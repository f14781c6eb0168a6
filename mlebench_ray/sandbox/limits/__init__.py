"""Holding a sandbox to its cores, GPUs and memory."""
