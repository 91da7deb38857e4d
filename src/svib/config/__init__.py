"""`params.yaml` as validated, frozen, typed objects: one module a section."""
