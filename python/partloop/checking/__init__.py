"""Finding the faults in a set of labels."""
