# The Python that the executables are frozen with. conda-forge's is optimized, and runs on an old glibc.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pip
