"""Attacks propose adversarial examples; the evaluator judges them."""
