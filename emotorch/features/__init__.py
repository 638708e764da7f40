"""The front end as modules: streams, the named feature sets, `Extractor` and `ProsodyLoss`."""
