"""Logical types and nested fields, and how a footer's schema elements become them."""
