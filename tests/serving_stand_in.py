"""A local stand-in for TF Serving. Its JSON follows `tensorflow_serving/util/json_tensor.cc`."""

import base64
import contextlib
import json
import threading
from concurrent import futures
from http import server as http_server

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

JSON_TYPES = {tf.float32, tf.float64, tf.bool, tf.string, tf.uint8, tf.int8, tf.int16, tf.int32, tf.int64}


def json_answer(outputs):
    """Fails where TF Serving's answer would not be valid JSON: on NaN, and on bytes whose name lacks the suffix."""

    def written(name, tensor):
        def string(value):
            return {"b64": base64.b64encode(value).decode()} if name.endswith("_bytes") else value.decode()

        values = tensor.numpy().tolist()
        return tf.nest.map_structure(string, values) if tensor.dtype == tf.string else values

    named = {name: written(name, tensor) for name, tensor in outputs.items()}
    return json.dumps({"outputs": named if len(named) > 1 else named.popitem()[1]}, allow_nan=False)


def _answer_rest(signatures, body):
    request = json.loads(body, object_hook=lambda x: base64.b64decode(x["b64"], validate=True) if "b64" in x else x)
    signature = signatures[request.get("signature_name", "serving_default")]
    specs = signature.structured_input_signature[1]
    return json_answer(signature(**{key: tf.constant(x, specs[key].dtype) for key, x in request["inputs"].items()}))


@contextlib.contextmanager
def serving_http(handler):
    """Yields the address at which a request handler's class answers."""
    with http_server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def serving_rest(name, signatures):
    class Handler(http_server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"  # Before a large body, curl waits for its `100 Continue`.

        def do_POST(self):
            assert self.path == f"/v1/models/{name}:predict"
            answer = _answer_rest(signatures, self.rfile.read(int(self.headers["Content-Length"]))).encode()
            self.send_response(200)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(answer)

    return serving_http(Handler)


@contextlib.contextmanager
def serving_grpc(name, signatures):
    class Service(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, context):
            assert request.model_spec.name == name
            inputs = {key: tf.constant(tf.make_ndarray(x)) for key, x in request.inputs.items()}
            outputs = signatures[request.model_spec.signature_name](**inputs)
            return predict_pb2.PredictResponse(outputs={k: tf.make_tensor_proto(x.numpy()) for k, x in outputs.items()})

    server = grpc.server(futures.ThreadPoolExecutor(1), options=[("grpc.max_receive_message_length", 2**31 - 1)])
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(None).wait()
