"""`svib plan`: what a run would compute, and what that would cost here."""
