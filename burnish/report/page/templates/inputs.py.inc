
# Put your own arrays in place of these.
inputs = {
{% for input in inputs %}
    {{ input.name }}: np.zeros({{ input.shape }}, np.{{ input.type }}),
{% endfor %}
}
{% for limit in limits %}
shape = np.array(inputs[{{ limit.name }}].shape)
assert all(shape >= {{ limit.least }}) and all(shape <= {{ limit.most }}), "not verified"
{% endfor %}
