"""Q-learning that tells you how right it is.

The public names are listed in ``__init__.pyi``. Each is imported on first use, so that
``import q_learning`` loads none of Numba, SciPy, Matplotlib or JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
