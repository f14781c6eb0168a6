"""From what the user asks for to the list of attempts."""
