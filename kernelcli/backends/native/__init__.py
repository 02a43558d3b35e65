"""The compiled core: one source, built for the baseline processor and for AVX2 with FMA."""
