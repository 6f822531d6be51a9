"""Many configurations over many seeds, on local cores or a Dask cluster."""
