"""client.py PROTOCOL ADDRESS MODEL VERSION FILE: replaces the calls in the .npz by their answers.

It runs in the server's environment. An array's name is the number of its call, a colon, and the
name of the input or output.
"""

import importlib
import json
import sys
from collections import defaultdict

import numpy as np
from tritonclient.utils import np_to_triton_dtype

protocol, address, model, version, file = sys.argv[1:]
library = importlib.import_module(f"tritonclient.{protocol}")
client = library.InferenceServerClient(address)
as_json = {"as_json": True} if protocol == "grpc" else {}

calls = defaultdict(list)
for key, array in np.load(file).items():
    number, _, name = key.partition(":")
    calls[number].append(library.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)))
    calls[number][-1].set_data_from_numpy(array)
outputs = client.get_model_metadata(model, version, **as_json)["outputs"]
answers = {}
for number, inputs in calls.items():
    result = client.infer(model, inputs, model_version=version)
    answers |= {f"{number}:{o['name']}": result.as_numpy(o["name"]) for o in outputs}
np.savez(file, **answers)
print(json.dumps(client.get_inference_statistics(model, version, **as_json)["model_stats"][0]))
