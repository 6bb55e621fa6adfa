"""Comparisons with other methods. Run them with `dvc repro benchmarks/dvc.yaml`."""
