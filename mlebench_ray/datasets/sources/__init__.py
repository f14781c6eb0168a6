"""Where raw data and descriptions come from."""
