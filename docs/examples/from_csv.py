"""From a CSV file to a saved model: python from_csv.py orders.csv returned orders.nbf"""

import sys

import pandas as pd

from nbfast import NaiveBayes

path, target, output = sys.argv[1:]
gaps = ["", "?", "NA", "N/A", "null"]  # pandas' own list would also swallow a level named "None"
frame = pd.read_csv(path, skipinitialspace=True, keep_default_na=False, na_values=gaps)
frame = frame.dropna(how="all")
if target not in frame:
    sys.exit(
        f"{path} has no column {target!r}, only {list(frame)}. "
        "If it has another separator or a title, give read_csv sep= or skiprows=."
    )
X, y = frame.drop(columns=target), frame[target]
model = NaiveBayes().fit(X, y)
model.save(output)
print(model.kinds_)
print(model.explain(X.iloc[0]))
