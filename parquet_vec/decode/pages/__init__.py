"""Finds pages, and brings their bytes into memory: read, decrypted, verified and decompressed."""
