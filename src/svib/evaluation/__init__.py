"""From per-example records to tables, selection and tests. Nothing here imports torch."""
