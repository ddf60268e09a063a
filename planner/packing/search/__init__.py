"""Local search: loops over arrays that run compiled or as they are, and the Python that steers them."""
