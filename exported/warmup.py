"""Writes the requests that TF Serving runs before it takes traffic."""

from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf

from objectwise.models.core.base import Endpoint


def write(folder: Path, endpoints: Mapping[str, Endpoint]) -> None:
    """Writes one `PredictionLog` for each signature.

    The few fields are encoded here so that users need not install tensorflow-serving-api, which defines them.
    """
    with tf.io.TFRecordWriter(str(folder / "tf_serving_warmup_requests")) as writer:
        for signature, endpoint in endpoints.items():
            request = _field(1, _field(3, signature.encode()))  # PredictRequest.model_spec.signature_name
            for key, value in endpoint.example.items():
                tensor = tf.make_tensor_proto(value.numpy()).SerializeToString()
                request += _field(2, _field(1, key.encode()) + _field(2, tensor))  # PredictRequest.inputs[key]
            writer.write(_field(6, _field(1, request)))  # PredictionLog.predict_log.request


def _field(number: int, payload: bytes) -> bytes:
    """Encodes a length-delimited protobuf field."""
    header, length = bytearray([number << 3 | 2]), len(payload)
    while length > 127:
        header.append(length & 127 | 128)
        length >>= 7
    return bytes([*header, length]) + payload
