"""Coverage's convention of operation: a route for each robot, shared out by local search."""
