"""`healthkit serve`: the scheduler and the routes."""
