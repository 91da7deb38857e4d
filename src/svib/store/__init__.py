"""Finished work by content key, shared by all experiments of a project."""
