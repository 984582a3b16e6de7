"""The files of a read: how they are found, their Hive keys, and the schema that unites them."""
