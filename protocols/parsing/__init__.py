"""Reading what a model wrote: moves in JSON, a choice in prose, and answers to open questions."""
