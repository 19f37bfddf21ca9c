"""Records labelled samples from a board to a CSV file."""
