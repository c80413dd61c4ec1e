"""The experiment form.

The form carries its spec in a hidden field. `layout` turns that spec into fields, and `reading` applies to it those
that were changed. So what nobody touched stays exactly as it was, and the fields and the TOML cannot drift apart.
"""
