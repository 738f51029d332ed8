"""Runs nbfast beside its peers, checks that the answers agree, and prints the ratios."""

import argparse
import fnmatch
import statistics
import sys
import warnings

from threadpoolctl import threadpool_limits

from . import report
from .catalogue import BENCHMARKS, SLOW
from .harness import Skip


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="names or patterns; by default, all but the slow ones"
    )
    parser.add_argument("--list", action="store_true", help="print the names")
    parser.add_argument("--json", metavar="FILE", help="also write the results here")
    arguments = parser.parse_args()
    if arguments.list:
        print("\n".join(BENCHMARKS))
        return
    chosen = [] if arguments.names else [name for name in BENCHMARKS if name not in SLOW]
    for pattern in arguments.names:
        chosen += fnmatch.filter(BENCHMARKS, pattern) or parser.error(
            f"no benchmark is {pattern!r}"
        )
    print(", ".join(f"{key} {value}" for key, value in report.machine().items()))
    print(f"\n{report.HEADER}")
    warnings.simplefilter("ignore")
    results, swept = [], []
    with threadpool_limits(1):
        for i, name in enumerate(chosen, 1):
            print(f"[{i}/{len(chosen)}] {name}", file=sys.stderr, flush=True)
            try:
                for result in BENCHMARKS[name]():
                    results.append(result)
                    if name.startswith("sweep-"):
                        swept.append(result.ratio)
                    print(report.line(result), flush=True)
            except (Skip, ModuleNotFoundError) as reason:
                print(f"skipped {name}: {reason}", file=sys.stderr)
    print(f"\n{sum(not result.holds for result in results)} of {len(results)} miss their target")
    if swept:
        print(f"the median of the sweep's {len(swept)} ratios is {statistics.median(swept):.1f}")
    if arguments.json:
        report.write_json(arguments.json, results)


main()
