"""Running judges: the one interface, protocols, reply parsing, engines and the runner.

Names load on first use, so that replaying recorded verdicts does not wait for what calling a judge imports.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
