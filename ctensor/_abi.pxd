from libc.stdint cimport int64_t, uint16_t


cdef extern from "_backends/abi.hpp" namespace "ctensor" nogil:
    enum:
        BOOL, UINT8, INT8, INT16, INT32, INT64, FLOAT16, BFLOAT16, FLOAT32, FLOAT64
        DTYPE_COUNT, MAX_DIMS

    const int* ITEM_SIZES

    struct Operand:
        char* data
        const int64_t* sizes
        const int64_t* strides
        int64_t numel
        int ndim
        int dtype
        bint contiguous

    struct Param:
        double real
        int64_t integer

    struct Call:
        Operand* operands
        int operand_count
        Param* params
        int64_t bad_index
        int64_t bad_index_limit

    enum Status:
        OK, DIVISION_BY_ZERO, INDEX_OUT_OF_RANGE, OUT_OF_MEMORY, BROKEN_REQUIREMENT

    ctypedef Status (*KernelFunction)(Call&) noexcept


cdef extern from "_backends/half.hpp" namespace "ctensor" nogil:
    float float16_to_float(uint16_t)
    float bfloat16_to_float(uint16_t)
    uint16_t float_to_float16(float)
    uint16_t float_to_bfloat16(float)


cdef inline bint is_floating(int code) noexcept:
    return FLOAT16 <= code <= FLOAT64


cdef inline bint is_half(int code) noexcept:
    return code == FLOAT16 or code == BFLOAT16
