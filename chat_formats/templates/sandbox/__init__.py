"""Runs a chat template, which is someone else's code, within a budget of steps and memory.

- `environment` compiles and renders a template in jinja2's sandbox.
- `metering` and `compiler` make jinja2, which bounds no work by itself, charge for all that a template does.
- `costs` says what each operation costs.
- `lookups` and `tojson` do what templates spend most of their time on, faster than jinja2 and `json` would.
- `copies` keeps a template from changing the caller's values.
- `budget` keeps the account. It alone can be imported without jinja2, which is an optional dependency.
"""
