{% if inputs %}
import numpy as np
{% endif %}
import openvino as ov

core = ov.Core()
model = core.read_model({{ file }})
{% if fixed_shapes != "{}" %}
model.reshape({{ fixed_shapes }})
{% endif %}
compiled = core.compile_model(model, "CPU", {
{% if streams > 1 %}
    "PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": "{{ streams }}",
{% else %}
    "PERFORMANCE_HINT": "LATENCY",
{% endif %}
    "INFERENCE_NUM_THREADS": "{{ threads }}",
    "INFERENCE_PRECISION_HINT": {{ precision }},
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
})

def run(inputs, request=compiled.create_infer_request()):
    # On one thread, only an asynchronous call reports an error.
    request.start_async(inputs)
    request.wait()
    return request.results.to_tuple()
{% if inputs %}
{% include "inputs.py.inc" %}
outputs = run(inputs)
{% endif %}
