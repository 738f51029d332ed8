"""From a CSV file to a saved model: python from_csv.py orders.csv returned orders.nbf"""

import sys

import pandas as pd

from nbfast import NaiveBayes

# pandas' own list would also swallow a value named "None".
GAPS = ["", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "null", "NULL"]
LAYOUT = "If it has another separator or a title, give read_csv sep= or skiprows=."

if len(sys.argv) != 4:
    sys.exit(__doc__)
path, target, output = sys.argv[1:]
sys.stdout.reconfigure(errors="backslashreplace")

try:
    # Without index_col=False, a comma at the end of each row would shift the columns.
    frame = pd.read_csv(
        path, index_col=False, skipinitialspace=True, keep_default_na=False, na_values=GAPS
    )
except UnicodeError:
    sys.exit(f"{path} is not UTF-8. Save it as CSV UTF-8, or give read_csv its encoding=.")
except pd.errors.ParserError as error:
    sys.exit(f"{path} is not one table: {str(error).strip()}. {LAYOUT}")
except (OSError, ValueError) as error:
    sys.exit(f"{path} cannot be read: {error}")

frame = frame.rename(columns=str.strip).dropna(how="all")
nameless = frame.filter(regex="^Unnamed: ")
frame = frame.drop(columns=nameless.columns[nameless.isna().all()])
if target not in frame:
    sys.exit(f"{path} has no column {target!r}, only {list(frame)}. {LAYOUT}")

if unlabelled := frame[target].isna().sum():
    print(f"{unlabelled} rows have no {target!r}, and are left out", file=sys.stderr)
    frame = frame.dropna(subset=target)

X, y = frame.drop(columns=target), frame[target]
try:
    model = NaiveBayes().fit(X, y)
    model.save(output)
except (OSError, ValueError) as error:
    sys.exit(f"{path} gave no model: {error}")
print(model.kinds_)
print(model.explain(X.iloc[0]))
