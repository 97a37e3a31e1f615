"""The named tensors of an ONNX file, read without the `onnx` package, which is slow to import."""

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from models.arrays import Matrix

# The fields of onnx.proto that lead to a graph's initializers. A reader skips all others.
_FIELDS = """
name: "weights.proto"
message_type { name: "Model" field { name: "graph" number: 7 type_name: "Graph" } }
message_type {
  name: "Graph"
  field { name: "initializer" number: 5 type_name: "Tensor" label: LABEL_REPEATED }
}
message_type {
  name: "Tensor"
  field { name: "dims" number: 1 type: TYPE_INT64 label: LABEL_REPEATED }
  field { name: "data_type" number: 2 type: TYPE_INT32 }
  field { name: "name" number: 8 type: TYPE_STRING }
  field { name: "raw_data" number: 9 type: TYPE_BYTES }
}
"""
_DTYPES = {1: "<f4", 11: "<f8"}
_pool = descriptor_pool.DescriptorPool()
_pool.Add(text_format.Parse(_FIELDS, descriptor_pb2.FileDescriptorProto()))
_Model = message_factory.GetMessageClass(_pool.FindMessageTypeByName("Model"))


def read_weights(graph: bytes) -> dict[str, Matrix]:
    """For floats that `onnx.numpy_helper.from_array` wrote."""
    return {
        tensor.name: np.frombuffer(tensor.raw_data, _DTYPES[tensor.data_type]).reshape(tensor.dims)
        for tensor in _Model.FromString(graph).graph.initializer
    }
