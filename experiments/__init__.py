"""One command for each paper. Run them from the checkout, as `python -m experiments.NAME DATA -o DIR`."""
