"""From a user's columns, or from structure alone, to the numbers that a network reads."""
