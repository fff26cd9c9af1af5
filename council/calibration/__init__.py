"""From a trace to a verdict, with the fit that makes its confidence a probability."""
