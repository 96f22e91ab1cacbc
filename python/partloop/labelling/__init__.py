"""From answers to a training set: priors from the photos, label fusion, negatives and label checks."""
