"""Reading sweep folders into one table of attempts for each configuration."""
