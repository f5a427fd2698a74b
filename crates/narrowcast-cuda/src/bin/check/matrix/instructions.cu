// d += a × bᵀ with one matrix instruction, chained along k. Each block of threads takes one problem
// of 64 × 64 results. Rows are counted in 32-bit words, which makes the layouts the same for all
// types.
//
// The program defines:
//   MMA, WMMA or WGMMA   the family
//   SHAPE, TYPES         the parts of the opcode, as strings
//   STEP_WORDS           the words of a row that one instruction takes: 4 or 8
//   F16_ACCUMULATOR      0 or 1, as is F16_INPUT
//   INPUT, INPUT_BYTES   the type of a, and its size
//   OPTIONS              WGMMA's operands after the scales

typedef unsigned Word;

// The accumulators are operands 0 to 3, of which f16 uses two.
#if F16_ACCUMULATOR
typedef Word Sum;
#define D "{%0, %1}"
#define D_OPERANDS(d) "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
#else
typedef float Sum;
#define D "{%0, %1, %2, %3}"
#define D_OPERANDS(d) "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
#endif

constexpr int SIDE = 64;
constexpr int WARP_ROWS = 16;
// The words of a row of d, and those of a thread in a tile of 16 × 8.
constexpr int D_WORDS = F16_ACCUMULATOR ? SIDE / 2 : SIDE;
constexpr int FRAGMENT_WORDS = F16_ACCUMULATOR ? 2 : 4;

// A thread has two neighbouring results of a row, and the two that lie eight rows below.
__device__ Sum& fragment_word(Sum* d, int column, int index) {
  int row = threadIdx.x / 32 * WARP_ROWS + threadIdx.x % 32 / 4;
  int pair = column / 2 + threadIdx.x % 4;
  return F16_ACCUMULATOR ? d[(row + 8 * index) * D_WORDS + pair]
                         : d[(row + 8 * (index / 2)) * D_WORDS + 2 * pair + index % 2];
}

#if defined(MMA)

__device__ void step(const Word* a, const Word* b, int words, Sum (&d)[4]) {
  int group = threadIdx.x % 32 / 4;
  const Word* upper = a + (threadIdx.x / 32 * WARP_ROWS + group) * words + threadIdx.x % 4;
  const Word* lower = upper + 8 * words;
  const Word* column = b + group * words + threadIdx.x % 4;
#if STEP_WORDS == 8
  asm volatile(
      "mma.sync.aligned." SHAPE ".row.col." TYPES " " D ", {%4, %5, %6, %7}, {%8, %9}, " D ";"
      : D_OPERANDS(d)
      : "r"(upper[0]), "r"(lower[0]), "r"(upper[4]), "r"(lower[4]), "r"(column[0]), "r"(column[4]));
#else
  asm volatile("mma.sync.aligned." SHAPE ".row.col." TYPES " " D ", {%4, %5}, {%6}, " D ";"
               : D_OPERANDS(d)
               : "r"(upper[0]), "r"(lower[0]), "r"(column[0]));
#endif
}

#elif defined(WGMMA)

// Without a swizzle, shared memory holds core matrices of 8 rows × 16 bytes. The descriptor says
// that the next along k starts 128 bytes on, and the next along the rows 256, in units of 16.
__device__ unsigned long long stage(Word* shared, const Word* source, int rows, int words) {
  for (int i = threadIdx.x; i < rows * STEP_WORDS; i += blockDim.x) {
    int row = i / STEP_WORDS, word = i % STEP_WORDS;
    shared[row / 8 * 64 + word / 4 * 32 + row % 8 * 4 + word % 4] = source[row * words + word];
  }
  unsigned long long address = __cvta_generic_to_shared(shared);
  return (address & 0x3FFFF) / 16 | (128ull / 16) << 16 | (256ull / 16) << 32;
}

__device__ void step(const Word* a, const Word* b, int words, Sum (&d)[4]) {
  __shared__ __align__(1024) Word shared_a[SIDE * STEP_WORDS];
  __shared__ __align__(1024) Word shared_b[8 * STEP_WORDS];
  unsigned long long descriptor_a = stage(shared_a, a, SIDE, words);
  unsigned long long descriptor_b = stage(shared_b, b, 8, words);
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  asm volatile(
      "{ .reg .pred add_d; setp.ne.b32 add_d, %6, 0;"
      "wgmma.fence.sync.aligned;"
      "wgmma.mma_async.sync.aligned." SHAPE "." TYPES " " D ", %4, %5, add_d, 1, 1" OPTIONS
      ";"
      "wgmma.commit_group.sync.aligned;"
      "wgmma.wait_group.sync.aligned 0; }"
      : D_OPERANDS(d)
      : "l"(descriptor_a), "l"(descriptor_b), "r"(1)
      : "memory");
  __syncthreads();
}

#endif

#if defined(WMMA)

#define FOUR(x) "{" #x "0, " #x "1, " #x "2, " #x "3}"
#define EIGHT(x) "{" #x "0, " #x "1, " #x "2, " #x "3, " #x "4, " #x "5, " #x "6, " #x "7}"
#if F16_INPUT
#define AB EIGHT
#else
#define AB FOUR
#endif
#if F16_ACCUMULATOR
#define C FOUR(c)
#define C_TYPE "f16"
#else
#define C EIGHT(c)
#define C_TYPE "f32"
#endif

// Its fragments are opaque, so its own instructions load and store them. Strides count elements.
__device__ void multiply(const Word* a, const Word* b, Sum* d, int words) {
  int row = threadIdx.x / 32 * WARP_ROWS;
  for (int column = 0; column < SIDE; column += 16) {
    for (int k = 0; k < words; k += STEP_WORDS) {
      asm volatile("{ .reg .b32 a<8>, b<8>, c<8>;"
                         "wmma.load.a.sync.aligned.row." SHAPE "." INPUT " " AB(a) ", [%0], %3;"
                         "wmma.load.b.sync.aligned.col." SHAPE "." INPUT " " AB(b) ", [%1], %3;"
                         "wmma.load.c.sync.aligned.row." SHAPE "." C_TYPE " " C ", [%2], %4;"
                         "wmma.mma.sync.aligned.row.col." SHAPE "." TYPES " " C ", " AB(a) ", " AB(b) ", " C ";"
                         "wmma.store.d.sync.aligned.row." SHAPE "." C_TYPE " [%2], " C ", %4; }"
                         :
                         : "l"(a + row * words + k), "l"(b + column * words + k),
                           "l"(d + row * D_WORDS + column * D_WORDS / SIDE),
                           "r"(words * 4 / INPUT_BYTES), "r"(SIDE)
                         : "memory");
      __syncwarp();
    }
  }
}

#else

__device__ void multiply(const Word* a, const Word* b, Sum* d, int words) {
  for (int column = 0; column < SIDE; column += 8) {
    Sum fragment[4] = {};
    for (int i = 0; i < FRAGMENT_WORDS; i++) fragment[i] = fragment_word(d, column, i);
    for (int k = 0; k < words; k += STEP_WORDS)
      step(a + k, b + column * words + k, words, fragment);
    for (int i = 0; i < FRAGMENT_WORDS; i++) fragment_word(d, column, i) = fragment[i];
  }
}

#endif

extern "C" __global__ void __launch_bounds__(128)
    kernel(const Word* a, const Word* b, Sum* d, int words) {
  int first_row = blockIdx.x * SIDE;
  multiply(a + first_row * words, b + first_row * words, d + first_row * D_WORDS, words);
}
