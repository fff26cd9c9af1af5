"""Where a run's results go: a file of traces, a calibration, a table, an iterator of verdicts, or a study."""
