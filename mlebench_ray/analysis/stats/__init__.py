"""The figures of a report, computed from loaded results. Nothing here draws or writes."""
