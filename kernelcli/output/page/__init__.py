"""A result as one web page, which holds its own styles, pictures and script, and so needs no network."""
