"""Call a model with NVIDIA's client, and print what it got. It runs in that client's own environment."""

import json
import sys

import numpy as np
from tritonclient import http, utils

address, name, columns = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
client = http.InferenceServerClient(address)
metadata = client.get_model_metadata(name)
seen = {
    "ready": [client.is_server_live(), client.is_server_ready(), client.is_model_ready(name)],
    "absent_is_ready": client.is_model_ready("absent"),
    "server": client.get_server_metadata()["name"],
    "results": [],
}


def inputs(binary):
    for tensor in metadata["inputs"]:
        values = np.array(columns[tensor["name"]], utils.triton_to_np_dtype(tensor["datatype"]))
        own = http.InferInput(tensor["name"], values.shape, tensor["datatype"])
        yield own.set_data_from_numpy(values, binary_data=binary)


for binary, options in [
    (True, {}),
    (False, {"model_version": metadata["versions"][0]}),
    (True, {"request_compression_algorithm": "gzip"}),
]:
    result = client.infer(name, list(inputs(binary)), parameters={"threshold": 0.8}, **options)
    seen["results"].append({own["name"]: result.as_numpy(own["name"]).tolist() for own in metadata["outputs"]})
try:
    client.infer(name, list(inputs(True))[1:])
except utils.InferenceServerException as error:
    seen["error"] = error.message()
print(json.dumps(seen))
