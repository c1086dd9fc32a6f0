"""What a judgment is: its outcome, and the matrix of units × judges that every analysis reads."""

from judge_audit.judgments.matrix import Judgments
from judge_audit.judgments.outcomes import PREFERENCE, Categories, OrderedScale, Outcome, PassFail, Preference
from judge_audit.judgments.ratings import RatingJudgments
from judge_audit.judgments.verdicts import PairJudgments

__all__ = [
    "PREFERENCE",
    "Categories",
    "Judgments",
    "OrderedScale",
    "Outcome",
    "PairJudgments",
    "PassFail",
    "Preference",
    "RatingJudgments",
]
