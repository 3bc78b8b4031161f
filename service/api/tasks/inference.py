"""Between the Open Inference Protocol's tensors and tables. Runs in a thread or a helper process."""

import io
import os
from typing import Any

import numpy as np

from service.api.replies.data import to_json
from service.api.schemas.field_errors import validated
from service.api.schemas.inference import InferenceRequest, InputTensor
from service.api.schemas.queries import PredictQuery
from service.api.tasks.prediction_output import Answer, RowCounts
from service.api.tasks.upload import Upload
from service.errors import InvalidInput, quoted
from service.model.model import Model
from service.store.cache import LoadedModel
from service.tables.formats.json_table import check_json_size, json_table, load_json
from service.tables.names import Names

_OPTIONS = ("lambda", "interval", "threshold", "scale")
_OUTPUTS = ("predictions", "labels", "lower", "upper")
_LENGTH_BYTES = 4  # Before each element of a binary BYTES tensor.


def metadata(loaded: LoadedModel, name: str) -> bytes:
    model = loaded.model
    inputs = {column.name: "FP64" if column.type == "numeric" else "BYTES" for column in model.columns}
    outputs = {output: _datatype(model, output) for output in _OUTPUTS[: 2 if model.family.labels else 1]}
    tensors = {
        side: [{"name": own, "datatype": datatype, "shape": [-1]} for own, datatype in datatypes.items()]
        for side, datatypes in (("inputs", inputs), ("outputs", outputs))
    }
    return to_json({"name": name, "versions": [loaded.id], "platform": "shrinkage", **tensors})


def infer(upload: Upload, loaded: LoadedModel, name: str, json_bytes: int | None) -> tuple[bytes, RowCounts]:
    """`json_bytes` is where the JSON ends, if binary tensors follow it."""
    request, binary = _read(upload, json_bytes)
    options = {key: str(value) for key, value in (request.parameters or {}).items() if key in _OPTIONS}
    table = json_table(_columns(loaded.model, request.inputs, binary))
    answer = Answer(loaded, table, validated(PredictQuery, options), None)
    results = answer.whole_document()
    available = [output for output in _OUTPUTS if output in results]
    outputs = []
    for output in [own.name for own in request.outputs or []] or available:
        if output not in available:
            raise InvalidInput(f"There is no output {quoted(output)}. This request has {', '.join(available)}.")
        tensor = {"name": output, "datatype": _datatype(loaded.model, output), "shape": [answer.prediction.rows]}
        is_text = tensor["datatype"] == "BYTES"
        outputs.append(tensor | {"data": list(map(str, results[output])) if is_text else results[output]})
    reply = {
        "model_name": name,
        "model_version": loaded.id,
        **({} if request.id is None else {"id": request.id}),
        "parameters": {"lambda": results["lambda"], "warnings": ", ".join(answer.warning_codes)},
        "outputs": outputs,
    }
    return to_json(reply), answer.counts


def _datatype(model: Model, output: str) -> str:
    kinds = set(map(type, model.family.labels or ())) if output == "labels" else {float}
    if kinds == {bool}:
        return "BOOL"
    return "INT64" if kinds == {int} else "FP64" if kinds <= {int, float} else "BYTES"


def _read(upload: Upload, json_bytes: int | None) -> tuple[InferenceRequest, io.BytesIO]:
    if upload.is_multipart:
        raise InvalidInput("An inference request is JSON, not a form.")
    size, binary = upload.file.stat().st_size, b""
    check_json_size(size)
    if json_bytes is not None and json_bytes < size:
        binary = upload.file.read_bytes()[json_bytes:]
        os.truncate(upload.file, json_bytes)
    return validated(InferenceRequest, load_json(upload.file, "utf-8")), io.BytesIO(binary)


def _columns(model: Model, inputs: list[InputTensor], binary: io.BytesIO) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for tensor in inputs:
        if tensor.name in columns:
            raise InvalidInput(f"More than one input is named {quoted(tensor.name)}. Send each column once.")
        columns[tensor.name] = values = _values(tensor, binary)
        if tensor.shape not in ([len(values)], [len(values), 1]):
            raise InvalidInput(
                f"Input {quoted(tensor.name)} has {len(values):,} values and the shape {tensor.shape}. "
                "Send one input for each column, with the shape [rows] or [rows, 1]."
            )
    sent, gaps = Names(columns), [None] * len(next(iter(columns.values()), []))
    return columns | {own.name: gaps for own in model.columns if own.fill is not None and not sent.find(own.name)}


def _values(tensor: InputTensor, binary: io.BytesIO) -> list[Any]:
    size = (tensor.parameters or {}).get("binary_data_size")
    if size is None:
        if not isinstance(tensor.data, list):
            raise InvalidInput(f"Input {quoted(tensor.name)} needs `data`, as a list.")
        return [cell[0] if isinstance(cell, list) and len(cell) == 1 else cell for cell in tensor.data]
    try:
        content = _take(binary, size)
        if tensor.datatype == "BYTES":
            return _texts(content)
        element = np.dtype(tensor.datatype.lower().replace("fp", "float"))
        return np.frombuffer(content, element.newbyteorder("<")).tolist()
    except (ValueError, TypeError, OverflowError):
        raise InvalidInput(
            f"The binary data of input {quoted(tensor.name)} does not fit its `binary_data_size` and `datatype`. "
            "Text must be UTF-8."
        ) from None


def _texts(content: bytes) -> list[str]:
    stream, texts = io.BytesIO(content), []
    while stream.tell() < len(content):
        texts.append(_take(stream, int.from_bytes(_take(stream, _LENGTH_BYTES), "little")).decode())
    return texts


def _take(stream: io.BytesIO, size: int) -> bytes:
    if len(content := stream.read(size)) != size:
        raise ValueError("too few bytes")
    return content
