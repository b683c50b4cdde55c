"""A site's acceptance test: a sample is read blind, and the models are held against what the readers marked."""
