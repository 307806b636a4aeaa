import os

# Triton reads this when it is imported. Its interpreter then runs kernels in NumPy.
os.environ["TRITON_INTERPRET"] = "1"
