"""Runs a chat template, which is someone else's code, within a budget of steps and memory.

- `environment` compiles and renders a template in jinja2's sandbox.
- `metering` makes jinja2, which bounds no work by itself, charge for everything that a template does.
- `costs` says what each operation costs.
- `budget` keeps the account. It alone can be imported without jinja2, which is an optional dependency.
"""
