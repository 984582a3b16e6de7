"""Modular encryption: keys, the ciphers of a file's modules, and the steps that a read gains."""
