"""The runner: a small scheduler that starts jobs on the target and outlives the client.

These modules are sent as text to the target's own Python. So they use only the standard library,
import as little as they can, and keep to what Python 3.6 has.
"""
