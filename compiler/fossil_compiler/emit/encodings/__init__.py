"""Where each family of targets puts an instruction's fields."""

from fossil_compiler.emit.encodings import gcn, rdna, rdna3
from fossil_compiler.isa.targets import Family

ENCODINGS = {Family.GCN: gcn.ENCODINGS, Family.RDNA: rdna.ENCODINGS, Family.RDNA3: rdna3.ENCODINGS}
