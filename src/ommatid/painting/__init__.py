"""The painting page: a project of strokes and boxes, the models that follow it, and the server that shows both."""
