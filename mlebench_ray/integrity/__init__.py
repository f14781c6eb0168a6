"""Checks that flag an attempt for a person: plagiarism, rule-breaking, familiarity."""
