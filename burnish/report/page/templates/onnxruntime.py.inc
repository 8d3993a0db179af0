{% if inputs %}
import numpy as np
{% endif %}
import onnxruntime as ort

{% if on_gpu %}
ort.preload_dlls()
{% endif %}
options = ort.SessionOptions()
{% if operator_library != "" %}
options.register_custom_ops_library("./{{ operator_library }}")
{% endif %}
options.intra_op_num_threads = {{ threads_each }}
{% if not optimize %}
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
{% endif %}
{% for axis in fixed_axes %}
options.add_free_dimension_override_by_name({{ axis.name }}, {{ axis.size }})
{% endfor %}
session = ort.InferenceSession(
{% if on_gpu %}
    {{ file }}, options, providers=[("CUDAExecutionProvider", {"use_tf32": "0"})]
{% else %}
    {{ file }}, options, providers=["CPUExecutionProvider"]
{% endif %}
)
{% if inputs %}
{% include "inputs.py.inc" %}
outputs = session.run(None, inputs)
{% endif %}
