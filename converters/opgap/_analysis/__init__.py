"""Passes over a trace. They see only the model, and none branches on a vendor."""
