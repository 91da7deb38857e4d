"""The stages that use the store: their keys, their units of work and their outputs."""
