"""Pairs, ferns and fitted weights: what NaiveBayes can learn about several columns together."""

from .._table.terms import JointTerm
from .ferns import Ferns
from .pairs import Pair

JOINT_KINDS: dict[str, type[JointTerm]] = {"ferns": Ferns, "pair": Pair}
