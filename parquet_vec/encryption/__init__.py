"""Parquet's modular encryption, in which each header, page and index is encrypted as a module.

Start with `footer.open_footer`, which decrypts or verifies a footer. `keys.py` holds the keys that the user
gives. `key_ring.py` finds or fetches a key, with `key_material.py` for a KMS, and `file_keys.py` keeps one
file's keys. `chunk_cipher.py` decrypts the modules of a column chunk, and `sealing.py` protects the pieces of
a footer that pickled splits carry.
"""
