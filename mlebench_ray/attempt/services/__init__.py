"""The servers that an agent can reach: validator, model gateway and proxy."""
