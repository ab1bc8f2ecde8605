"""`tidegate up --watch`: keeps the running nodes' files the same as an image of site/ would have them.

Only the recipe knows what becomes of a file, so each change is baked, and the nodes get what differs. That
takes seconds, so they first get a forecast of it, made from where the last bake put each file.
"""
