"""Importing `__lazy_modules__` from here makes a module's later imports lazy.

It is for files that must load on Python 3.12 too, which has no `lazy` and imports all at once.
"""


class _EveryModule:
    def __contains__(self, name: str) -> bool:
        return True


__lazy_modules__ = _EveryModule()
