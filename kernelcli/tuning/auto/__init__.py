"""`--kernel auto`.

`candidates` lists the kernels that suit a table, and `search` spends the time of `budget` on them. It has `screening`
learn each kernel once, and `trials` cross-validate the most promising. `plain` tunes the kernels that learn nothing.
"""
