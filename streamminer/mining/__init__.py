"""From baskets to itemsets to rules."""
