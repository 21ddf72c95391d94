"""Some kernels were not launched, so nothing is known about them.

There is no GPU here, the job was cut short, or the package's checks are slow and wait for `--full`. When no kernel runs
at all, or those of a package that needs them could not be tried, `envsolve verify` is undecided (exit status 3).
"""

CODE = "not-launched"
