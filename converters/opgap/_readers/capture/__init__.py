"""Files as readers see them: unpacked, decoded to UTF-8, within limits."""
