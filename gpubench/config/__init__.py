"""YAML files as frozen, typed objects, checked before any connection is made."""
