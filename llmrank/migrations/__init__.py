"""Every translation of data that an earlier release stored.

The literals here describe released formats, so they never follow a rename.
"""
