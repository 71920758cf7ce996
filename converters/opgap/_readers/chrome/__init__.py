"""Chrome-style trace JSON, which most vendors write: streamed past any damage, and made into tables."""
