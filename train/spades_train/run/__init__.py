"""What a run stands on: threads, ranks, logs and the run's folder."""
