"""How people hand a model its batches, in any framework. Nothing here imports one."""
