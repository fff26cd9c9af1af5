"""From rows and their games to verdicts, and the verdict table."""
