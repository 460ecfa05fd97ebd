"""The ingest and miner loops, written against the ports."""
