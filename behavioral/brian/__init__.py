"""The Brian2 engine's parts: a model as Brian2 text, and two ways to step it."""
