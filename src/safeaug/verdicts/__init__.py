"""From held-out predictions to verdicts with intervals, and from verdicts to a policy."""
