"""Computing in f16 or bf16: simulating it on a CPU, finding what it cannot hold, and converting to it.

`floats` says what each node and tensor of a graph would do in such a type, and `masks` which huge numbers
are meant. `simulation` rewrites a graph for a runtime that has only f32, out of the nodes that `rounding`
adds. `extents` measures tensors, through `loops` where they cannot be watched. `conversion` is the pass:
`units` and `sizes` say what can change, `search` chooses by `trials` what stays, and `retyping` edits.
"""
