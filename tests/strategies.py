"""Random baskets and thresholds for the property tests."""

from hypothesis import strategies as st

items = st.sampled_from("abcdefghi")
baskets = st.lists(st.lists(items, max_size=8), max_size=40)
shares = st.sampled_from([0.05, 0.1, 0.2, 0.25, 0.28, 1 / 3, 0.5, 0.75, 1])
algorithms = st.sampled_from(["auto", "apriori", "fpgrowth"])
