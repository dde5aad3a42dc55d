"""NumPy array types. Double precision is `wenda_bank.response_functions.FloatArray`."""

import numpy as np
from numpy.typing import NDArray

type BoolArray = NDArray[np.bool_]
type Float32Array = NDArray[np.float32]
type IndexArray = NDArray[np.intp]
