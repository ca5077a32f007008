"""The step engine that serves smoke tests and workflows.

parse      parse_test, parse_workflow: a file's bytes to a Definition
inputs     bind_inputs
checks     check: what can be refused before a run
engine     run
host       what `check` and `run` need from their caller
graph      draw, mermaid
listing    listing: what a person reads before approving
built_in   the workflows that come with ys
"""
