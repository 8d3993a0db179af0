"""The models that Burnish takes. A framework is imported only when a model needs it."""
