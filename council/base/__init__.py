"""What every layer uses and none owns: errors, notices, settings checks and frozen records."""
