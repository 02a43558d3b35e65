"""Builds the compiled core. Without a C compiler the install goes on, and the NumPy core runs instead."""

import sysconfig
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup

NATIVE = "kernelcli/backends/native"
VARIANTS = {"baseline": []}
if sysconfig.get_platform().endswith("x86_64"):
    VARIANTS["avx2"] = ["-mavx2", "-mfma"]
    VARIANTS["avx512"] = ["-mavx2", "-mfma", "-mavx512f", "-mavx512dq", "-mavx512bw"]

extensions = cythonize(
    [
        Extension(
            f"kernelcli.backends.native.{name}",
            [f"{NATIVE}/{name}.pyx"],
            include_dirs=[NATIVE],
            depends=sorted(glob(f"{NATIVE}/*.h") + glob(f"{NATIVE}/*.pxi")),
            extra_compile_args=["-O3", "-g0", "-std=gnu11", *flags],
        )
        for name, flags in VARIANTS.items()
    ],
    build_dir="build",
    compiler_directives={"language_level": 3, "cdivision": True, "auto_pickle": False},
)
for extension in extensions:
    extension.optional = True

setup(ext_modules=extensions, options={"build_ext": {"parallel": len(extensions)}})
