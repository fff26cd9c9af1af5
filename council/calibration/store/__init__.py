"""What calibration keeps on disk: the fit, and the memory of verdicts, labels and alarms since it."""
