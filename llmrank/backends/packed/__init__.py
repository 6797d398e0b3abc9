"""Forward passes over sequences that are packed end to end, with no padding."""
