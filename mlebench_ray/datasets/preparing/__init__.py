"""From a download to prepared data."""
