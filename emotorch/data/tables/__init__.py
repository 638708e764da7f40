"""CorpusReader and writing CSV, xlsx and Parquet."""
