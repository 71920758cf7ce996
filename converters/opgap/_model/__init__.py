"""The unified trace and the small tools that every layer shares."""
