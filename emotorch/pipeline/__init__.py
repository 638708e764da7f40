"""From files to tables: loading, aligning, batching, jobs, the cache and Ray."""
