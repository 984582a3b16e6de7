"""Statistics, page indexes and bloom filters, which let a read skip row groups and pages."""
