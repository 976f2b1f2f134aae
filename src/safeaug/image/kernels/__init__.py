"""The image code that Numba compiles: the planner, and the primitives for images in main memory.

An image is a flat array of interleaved channels, of bytes or of floats from 0 to 1. A kernel reads `src` and writes all
of `dst`, from front to back, so a vector may overhang the end of a row: the next row overwrites the excess. Kernels are
serial and release the GIL, since Numba's own parallel ones kill forked DataLoader workers under GNU OpenMP.
"""
