"""Families: 10 folds, 100 lambdas and the final path, from a table in memory"""

import tempfile
from dataclasses import replace

from benchmarks.contest import Contest
from benchmarks.measuring import header, row
from benchmarks.workloads import WORKLOADS

PEERS = {
    "binomial": ("glmnet", "adelie", "glum", "LogisticRegressionCV"),
    "poisson": ("glmnet", "adelie", "glum"),
    "gamma": ("glum",),
    "tweedie": ("glum",),
}


def run(names=WORKLOADS):
    print("Each cell: time, worst violation of optimality as a share of lambda_max, peak memory.\n")
    header("Workload", "Family", "Penalty", "Shrinkage", *PEERS["binomial"], "Ratio", "Target")
    for name in names:
        workload = replace(WORKLOADS[name], rows=min(WORKLOADS[name].rows, 200_000))
        for family, peers in PEERS.items():
            target = 2 if len(peers) > 1 and name in ("small", "square", "wide") else 5
            with tempfile.TemporaryDirectory() as folder:
                contest = Contest(folder, workload, family)
                for penalty in ("lasso", "elastic_net") if len(peers) > 1 else ("lasso",):
                    cells, ratio, peers = _compare(contest, penalty, peers, target)
                    row(name, family, penalty, *cells, ratio, f"{target}x")


def _compare(contest, penalty, peers, target):
    """Also returns the peers that finished. A lone peer is stopped once it has lost by more than the target."""
    own, cell = contest.run("Shrinkage", penalty, 600)
    times, cells, limit = {}, {}, 600 if len(peers) > 1 or "glmnet" in peers else max(1.2 * target * own, 3)
    for peer in peers:
        time, cells[peer] = contest.run(peer, penalty, limit)
        if time:
            times[peer], limit = time, min(limit, max(time, 3))
    ratio = f"**{min(times.values()) / own:.1f}x**" if times else f"**over {limit / own:.0f}x**"
    return [cell, *(cells.get(peer, "") for peer in PEERS["binomial"])], ratio, tuple(times)
