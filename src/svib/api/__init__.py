"""What `import svib` offers. `docs/python.md` describes it."""
