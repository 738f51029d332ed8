"""From a CSV file to a saved model: python from_csv.py orders.csv returned orders.nbf"""

import sys
import warnings

import pandas as pd

from nbfast import NaiveBayes

LAYOUT = "If it has a title above its header, give read_csv skiprows=."

if len(sys.argv) != 4:
    sys.exit(__doc__)
path, target, output = sys.argv[1:]
sys.stdout.reconfigure(errors="backslashreplace")
warnings.simplefilter("error", pd.errors.ParserWarning)  # which says that values would be lost

try:
    with open(path, encoding="utf-8-sig") as file:
        if file.readline().lower().startswith(("sep=", '"sep=')):
            sys.exit(
                f"{path} starts with Excel's sep= line. Delete it, or give read_csv skiprows=1."
            )
    # pandas finds the separator, and leaves every value as a string for the model to read.
    # Without index_col=False, a separator at the end of each row would shift the columns.
    frame = pd.read_csv(
        path,
        sep=None,
        engine="python",
        encoding="utf-8-sig",
        dtype=str,
        keep_default_na=False,
        na_values=["", "?", "NA"],
        index_col=False,
        skipinitialspace=True,
    )
except UnicodeError:
    sys.exit(f"{path} is not UTF-8. Save it as CSV UTF-8, or give read_csv its encoding=.")
except Exception as error:
    sys.exit(f"{path} cannot be read as one table: {str(error).strip()}. {LAYOUT}")

frame = frame.rename(columns=str.strip).dropna(how="all")
nameless = frame.filter(regex="^Unnamed: ")
frame = frame.drop(columns=nameless.columns[nameless.isna().all()])
target = (
    target if target in frame else {x.casefold(): x for x in frame}.get(target.casefold(), target)
)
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
