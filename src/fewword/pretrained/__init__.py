"""Pretrained transformers. This is the only package that imports `transformers`."""
