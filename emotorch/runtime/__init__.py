"""The machine: devices, precision, threads, workers, and safe writing."""
