"""Messages and files, turned into baskets."""
