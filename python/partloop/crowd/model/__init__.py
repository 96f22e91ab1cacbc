"""An open-vocabulary model as a worker."""
