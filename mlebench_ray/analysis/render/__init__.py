"""A report as text, tables, a page or a leaderboard entry."""
