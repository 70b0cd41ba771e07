"""The run cache, grids, statistics, the CLCL protocol and the recorded results.

`__init__.pyi` lists the public names. Each is imported on first use, so reading a table does not import torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
