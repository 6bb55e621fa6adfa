"""The words model against every method of Hu et al. (2019)."""
