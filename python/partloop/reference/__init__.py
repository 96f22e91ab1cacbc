"""Plain NumPy versions of the C++ kernels: the tests' oracle and the benchmarks' baseline.

They follow the conventions of voc-release5 (Girshick, Felzenszwalb and McAllester).
"""
