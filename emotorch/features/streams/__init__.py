"""Named contours of a batch. `table` lists them all."""
