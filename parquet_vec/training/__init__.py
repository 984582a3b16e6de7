"""Shuffled epochs for training loops."""
