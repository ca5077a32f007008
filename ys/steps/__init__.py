"""Smoke tests and workflows: files of steps, and the engine that runs them.

`format` reads a file, `runtime` checks and runs it, and `actions` holds what each kind of step does.
`library` and `smoke_tests` find the files, `resolver` finds what they name, and `display` shows them.
"""
