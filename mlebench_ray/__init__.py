"""Run MLE-bench on Ray."""
