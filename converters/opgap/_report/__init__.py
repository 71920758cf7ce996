"""Summaries and diffs for people: in the terminal, as CSV and Markdown, and as HTML."""
