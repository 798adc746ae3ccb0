from ctensor._backends.cuda.plan import Hardware
from ctensor.dtypes import DType

AS_IT_IS: int
TRANSPOSED: int

def serves(dtype: DType, hardware: Hardware) -> bool: ...
def gemm(device: int, dtype: DType, *words: float) -> None: ...
