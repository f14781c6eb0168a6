"""From the tables of sweeps to statistics, curves, plots and the HTML report."""
