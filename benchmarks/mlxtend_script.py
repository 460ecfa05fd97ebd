"""What `streamminer mine --format jsonl` does, with mlxtend: FILE SUPPORT CONFIDENCE ALGORITHM."""

import csv
import sys
from functools import partial
from pathlib import Path

import pandas as pd
from mlxtend.frequent_patterns import apriori, association_rules, fpgrowth
from mlxtend.preprocessing import TransactionEncoder

mine = {"fpgrowth": fpgrowth, "apriori": partial(apriori, low_memory=True)}[sys.argv[4]]
with Path(sys.argv[1]).open(newline="") as file:
    baskets = [[item.strip() for item in row] for row in csv.reader(file)]
encoder = TransactionEncoder()
table = pd.DataFrame(encoder.fit_transform(baskets), columns=encoder.columns_)
rules = association_rules(
    mine(table, float(sys.argv[2]), use_colnames=True),
    len(baskets),
    min_threshold=float(sys.argv[3]) - 1e-10,
    return_metrics=["support", "confidence", "lift"],
).rename(columns={"antecedents": "antecedent", "consequents": "consequent"})
rules["count"] = (rules["support"] * len(baskets)).round().astype(int)
rules.to_json(sys.stdout, orient="records", lines=True)
