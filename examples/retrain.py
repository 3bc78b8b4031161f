"""A monthly job: add the new rows, retrain the live model, promote it only if it is better, and score the rows.

    python examples/retrain.py houses examples/next_month.csv > scored.csv

It calls the service at SHRINKAGE_URL, with SHRINKAGE_API_KEY if that is set.
"""

import io
import os
import sys
from pathlib import Path

import httpx
import pandas as pd

alias, new_rows = sys.argv[1], Path(sys.argv[2])
key = os.environ.get("SHRINKAGE_API_KEY")
service = httpx.Client(
    base_url=os.environ.get("SHRINKAGE_URL", "http://127.0.0.1:8000"),
    headers={"Authorization": f"Bearer {key}"} if key else {},
    timeout=None,
)


def call(method, path, **request):
    reply = service.request(method, path, **request)
    if reply.is_error:
        sys.exit(reply.text)
    return reply


# Only the new month is uploaded. The earlier ones are stored already.
month = call("POST", "/datasets", content=new_rows.read_bytes()).json()["id"]

drift = call("POST", f"/models/{alias}/drift", params={"dataset_id": month}).json()
print(pd.DataFrame(drift["columns"]).round(2).to_string(index=False), file=sys.stderr)

# The latest model has all the months so far, even if it was not promoted.
[latest] = call("GET", "/models", params={"name": alias, "limit": 1}).json()["items"]
request = {
    "like": alias,
    "name": alias,
    "dataset_ids": [*latest["dataset_ids"], month],
    "test": 0.2,
    "promote": "if_better",
    "labels": {"month": new_rows.stem},
}
job = call("POST", "/jobs", params={"wait": 3600}, json=request).json()
if job["status"] != "succeeded":
    sys.exit(f"Job {job['id']} is {job['status']}. {job['error'] or ''}")
print(job["promotion"]["reason"], file=sys.stderr)
for warning in job["promotion"].get("warnings", []):
    print(warning["message"], file=sys.stderr)

# The alias now points to the better of the two.
query = {"dataset_id": month, "keep": "id"}
scored = call("POST", f"/models/{alias}/predict", params=query, headers={"Accept": "text/csv"})
pd.read_csv(io.StringIO(scored.text), dtype={"id": str}).to_csv(sys.stdout, index=False)
