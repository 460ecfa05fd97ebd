"""What a pipeline stores, and how its roles read it back."""
