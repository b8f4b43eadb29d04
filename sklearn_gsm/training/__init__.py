"""Train networks through skorch, and choose among them on held-out labels."""
