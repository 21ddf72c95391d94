"""Running kernels on a real GPU, in the interpreter of the environment under test."""
