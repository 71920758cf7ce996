"""Recorders that wrap an inference loop, and the `record` command that drives them."""
