"""Speed and accuracy beside peers. Run each from the checkout, as `python -m benchmarks.NAME`."""
