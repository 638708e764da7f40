"""From files to tables, and the trained recogniser as one module."""
