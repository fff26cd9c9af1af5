"""What every layer uses and none owns: errors, notices, settings, records, cells, concurrency and progress."""
