"""A sweep's folder: its manifest, its Parquet tables and the records of each try."""
