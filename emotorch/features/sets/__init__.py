"""Feature sets: views of the streams, with named columns. `table` lists them all."""
