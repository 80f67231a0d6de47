"""The rule sets that a registry keeps beside a schema."""
