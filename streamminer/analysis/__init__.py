"""Measuring, filtering, ordering and exporting what was mined.

All of it works on a tree and an array with a row of nodes for each rule (antecedent, consequent,
union) or itemset (itself), so the last column is always the whole itemset.
"""
