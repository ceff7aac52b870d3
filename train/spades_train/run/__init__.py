"""What a run stands on: its folder and files, the checks on its settings, its processes and threads, and its logs."""
