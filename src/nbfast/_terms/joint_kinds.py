"""Pairs, ferns and fitted weights: what NaiveBayes can learn about several columns together."""

from .ferns import Ferns
from .pair import Pair
from .table import JointTerm

JOINT_KINDS: dict[str, type[JointTerm]] = {"ferns": Ferns, "pair": Pair}
