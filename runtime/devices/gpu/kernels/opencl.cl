// What the kernels' few words of their own mean in OpenCL C. cuda.cl has the same words.

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)

#define KERNEL kernel void
#define KERNEL_OF_SIZE(items) kernel __attribute__((reqd_work_group_size(items, 1, 1))) void
#define INLINE static inline __attribute__((always_inline))
#define END_OF_KERNELS

// SHARED declares a work-group's variable, and LOCAL qualifies a pointer to one.
#define GLOBAL global
#define LOCAL local
#define SHARED local
#define meet() barrier(CLK_LOCAL_MEM_FENCE)

// A tensor is two arguments: a buffer, and where in it the tensor starts.
#define TENSOR(name) global uchar *name##_buffer, uint name##_block
#define ELEMENTS(type, name) ((global type*)(name##_buffer + (size_t)name##_block * kBlockBytes))
#define BY_VALUE(type) struct type

typedef JOIN(float, LANES) vec;
#define MAKE(type, ...) ((type)(__VA_ARGS__))
#define pick(mask, yes, no) ((mask) ? (vec)(yes) : (vec)(no))
#define vload JOIN(vload, LANES)
#define vstore JOIN(vstore, LANES)
#define load_whole(source) vload(0, source)
#define store_whole(value, target) vstore(value, 0, target)
