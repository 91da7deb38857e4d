"""The data sets that have a name in `params.yaml`."""
