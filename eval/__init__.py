"""Benchmarks. Run each as `python -m eval.NAME DATA_FOLDER`."""
