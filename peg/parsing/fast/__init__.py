"""The caches that make parsing fast. None changes a result, and each leaves to the machine what it cannot do.

The rest of the library uses only `caches.Caches` and the `chunks.ChunkReader` that it gives.
`docs/caches.md` explains them by an example.
"""
