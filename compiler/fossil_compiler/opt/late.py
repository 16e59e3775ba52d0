"""The last round of rules: those that need to know a value's uses, and those that would hide patterns."""

from collections import Counter

from fossil_compiler.ir.nodes import Function, walk
from fossil_compiler.ir.rules.table import LATE
from fossil_compiler.opt.dead import remove_dead
from fossil_compiler.opt.rebuilder import Rebuilder
from fossil_compiler.opt.shared_stores import remove_unread_stores
from fossil_compiler.options import Options


def apply_late_rules(function: Function, options: Options) -> None:
    remove_dead(function)
    remove_unread_stores(function)
    rebuilder = Rebuilder(function, options)
    rebuilder.old_uses = Counter([arg for node in walk(function.body) for arg in node.args])
    rebuilder.builder.rules = LATE
    rebuilder.run()
    remove_dead(function)
