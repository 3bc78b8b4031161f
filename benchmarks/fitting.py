"""Fitting: 10 folds, 100 lambdas and the final path, from a table in memory"""

import tempfile

from benchmarks.contest import RATIOS, Contest
from benchmarks.measuring import header, row
from benchmarks.workloads import WORKLOADS

PEERS = ("glmnet", "ElasticNetCV", "LassoLarsCV", "adelie")


def run(names=WORKLOADS):
    print("Each cell: time, worst violation of optimality as a share of lambda_max, peak memory.\n")
    header("Workload", "Penalty", "Shrinkage", *PEERS, "Ratio", "Target")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            contest = Contest(folder, WORKLOADS[name])
            for penalty in RATIOS:
                own, cell = contest.run("Shrinkage", penalty, 600)
                cells, best = [cell], 600
                for peer in PEERS:
                    is_able = peer != "LassoLarsCV" or penalty == "lasso"
                    time, cell = contest.run(peer, penalty, max(1.25 * best, 12)) if is_able else (None, "")
                    cells, best = [*cells, cell], min(best, time or best)
                row(name, penalty, *cells, f"**{best / own:.1f}x**", f"{WORKLOADS[name].target_ratio}x")
