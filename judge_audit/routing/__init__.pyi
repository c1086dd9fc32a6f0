from .apply import Decisions as Decisions
from .apply import apply_router as apply_router
from .evaluate import evaluate_router as evaluate_router
from .fit import fit_router as fit_router
from .frozen import Certificate as Certificate
from .report import RouterEvaluation as RouterEvaluation
from .router import Decision as Decision
from .router import Router as Router
