"""Models that run in this process. `registry` lists the backends that can run each task."""
