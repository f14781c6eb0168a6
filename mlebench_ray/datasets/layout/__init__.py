"""How prepared data is stored."""
