"""A hollow load: the engine's own constructor and `load_weights`, with big tensors as address space only.

It tells what one rank of a stage would hold, from a checkpoint's small files and headers. `omni-config fit --probe`
runs it in the engine's interpreter.
"""
