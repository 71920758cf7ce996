"""Real Perfetto, a real browser, and small helpers."""
